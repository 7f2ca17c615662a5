#!/bin/sh
# Runs Go tests as the user nobody, for machines where you are root and so never
# meet a permission error. The arguments are go test's, by default ./...:
#
#	scripts/nonroot.sh
#
# The tests are built as you. Only running them drops to nobody, who must be able
# to read this checkout. It needs setpriv, from util-linux.
set -eu

[ $# -gt 0 ] || set -- ./...
[ "$(id -u)" -eq 0 ] || exec go test "$@"

if [ "$1" = --exec ]; then
	# go test has called us back with a test binary, in a folder closed to others.
	home=$(mktemp -d)
	trap 'rm -rf "$home"' EXIT
	binary=$home/$(basename "$2")
	cp "$2" "$binary"
	shift 2
	# As on macOS, the way to the temporary folder leads through a link.
	mkdir "$home/t"
	ln -s t "$home/l"
	chown -R nobody "$home"
	HOME=$home TMPDIR=$home/l setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$binary" "$@"
	exit
fi

command -v setpriv >/dev/null || {
	echo "nonroot.sh: setpriv is missing; install util-linux" >&2
	exit 1
}
exec go test -count=1 -exec "'$(realpath "$0")' --exec" "$@"
