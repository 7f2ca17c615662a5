#!/bin/sh
# Fetches what `make bench` compares with, into the places where it looks:
#
#	.cache/peers/bin          current git, jj and restic (with micromamba), and gitleaks
#	.cache/linux-source-6.1   the large tree (with apt-get, on Debian 12)
#
# What cannot be fetched is named, and the benchmark runs without it.
set -eu

cache=$(cd "$(dirname "$0")/.." && pwd)/.cache
peers=$cache/peers
linux='linux-source-6.1'
mkdir -p "$cache"
status=0

missing() {
	echo "bench-setup.sh: $*" >&2
	status=1
}

if [ ! -x "$peers/bin/restic" ]; then
	if command -v micromamba >/dev/null; then
		# micromamba only installs into a folder that it made.
		rm -rf "$peers"
		micromamba create -y -q -p "$peers" -c conda-forge 'git>=2.56' jujutsu restic
	else
		missing "no micromamba; put git 2.56 or later, jj and restic on the PATH yourself"
	fi
fi

if [ ! -x "$peers/bin/gitleaks" ]; then
	module=github.com/zricethezav/gitleaks/v8
	version=v8.30.1
	GOBIN=$peers/bin go install -ldflags "-X $module/version.Version=$version" "$module@$version"
fi

if [ ! -d "$cache/$linux" ]; then
	temp=$(mktemp -d "$cache/linux.XXXXXX")
	trap 'rm -rf "$temp"' EXIT
	archive=/usr/src/$linux.tar.xz
	if [ ! -f "$archive" ] && command -v apt-get >/dev/null && (cd "$temp" && apt-get download "$linux"); then
		dpkg-deb -x "$temp"/*.deb "$temp"
		archive=$temp$archive
	fi
	if [ -f "$archive" ]; then
		tar -xJf "$archive" -C "$temp"
		mv "$temp/$linux" "$cache/"
	else
		missing "no $linux; run apt-get update first, or unpack Linux 6.1 and use make bench LINUX=folder"
	fi
fi

exit $status
