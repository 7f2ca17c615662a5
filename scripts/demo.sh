#!/bin/sh
# Damages a copy of a real tree twice and gets it back twice. Run it with `make demo`.
set -eu

binary=${1:?usage: demo.sh PATH-TO-SPRAWLCTL}
binary=$(cd "$(dirname "$binary")" && pwd)/$(basename "$binary")
original=$(go env GOROOT)/src/net

temp=$(cd "$(mktemp -d)" && pwd)
trap 'cd / && rm -rf "$temp"' EXIT
trap 'exit 130' INT TERM
mkdir "$temp/home"

say() { printf '\n# %s\n' "$*"; }

# show prints a command as one would type it, then runs it.
show() {
	printf '$'
	for word; do
		case $word in
		*' '*) printf " '%s'" "$word" ;;
		*) printf ' %s' "$word" ;;
		esac
	done
	echo
	"$@"
}

# sprawlctl sees none of your settings, your home or a repository above $temp.
sprawlctl() {
	env -i PATH="$PATH" TERM="${TERM-}" NO_COLOR="${NO_COLOR-}" USER=demo TMPDIR="$temp" \
		HOME="$temp/home" USERPROFILE="$temp/home" AppData="$temp/home" LocalAppData="$temp/home" \
		GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_CEILING_DIRECTORIES="$temp" "$binary" "$@"
}

differences() { diff -rq "$original" .; }

expect_damage() {
	if differences >/dev/null; then
		echo "demo.sh: the damage did not happen" >&2
		exit 1
	fi
	echo "$(($(find . -type f | wc -l))) files are left."
}

expect_original() {
	if ! differences; then
		echo "demo.sh: the files differ from the original" >&2
		exit 1
	fi
	echo "All $files files match the original, byte for byte."
}

# A toolchain in the module cache is read-only, and so would its copy be.
cp -RL "$original" "$temp/net"
chmod -R u+w "$temp/net"
cd "$temp/net"
files=$(($(find . -type f | wc -l)))

say "A copy of Go's src/net: $files files, no repository."
show sprawlctl checkpoint -m 'all is well'

say "A command goes wrong inside a step."
show sprawlctl run -- sh -c 'rm -r mail rpc smtp; echo oops >dial.go; echo junk >junk.txt'
expect_damage
show sprawlctl undo --yes
expect_original

say "Damage outside any step."
show rm -r url textproto
show cp net.go lookup.go
expect_damage
show sprawlctl rewind --yes
expect_original

say "Nothing was lost on the way, not even the damage."
show sprawlctl log
