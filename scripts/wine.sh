#!/bin/sh
# Runs Go tests as Windows programs under Wine. The arguments are go test's:
#
#	scripts/wine.sh ./fsguard
#	scripts/wine.sh --run sprawlctl.exe status   # or runs one program
#
# On Debian it needs the packages wine, wine64 and binutils-mingw-w64-x86-64.
# Wine has real locks and sharing violations, but no symbolic links or
# junctions, and no git: tests that need those skip.
set -eu

for tool in wine x86_64-w64-mingw32-ld; do
	command -v "$tool" >/dev/null || {
		echo "wine.sh: $tool is missing; install wine, wine64 and binutils-mingw-w64-x86-64" >&2
		exit 1
	}
done

cache=${XDG_CACHE_HOME:-$HOME/.cache}/sprawl-wine
mkdir -p "$cache"
# The overrides keep Wine from offering to download .NET and a browser engine.
export WINEPREFIX="$cache/prefix" WINEDEBUG=-all WINEDLLOVERRIDES='mscoree,mshtml=' LC_ALL=C.UTF-8
[ -f "$WINEPREFIX/system.reg" ] || wine wineboot --init

# Go's runtime needs ProcessPrng, which Wine 8 has under an older name.
dll=$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll
if [ ! -f "$dll" ]; then
	printf 'LIBRARY bcryptprimitives.dll\nEXPORTS\nProcessPrng = advapi32.SystemFunction036\n' >"$cache/prng.def"
	x86_64-w64-mingw32-ld --shared --entry 0 -o "$dll" "$cache/prng.def"
fi

if [ "${1-}" = --run ]; then
	shift
	# A program that started Wine's services would share its output with them,
	# and whoever reads that would wait for them to end.
	wine cmd /c exit >/dev/null 2>&1
	exec wine "$@"
fi

# os.RemoveAll, which cleans up after each test, does not recognise how Wine 8
# turns down the newer way to delete. Go has a switch for the older way.
source=$(go env GOROOT)/src/internal/syscall/windows/at_windows.go
sed 's/^var TestDeleteatFallback bool$/var TestDeleteatFallback = true/' "$source" >"$cache/at_windows.go"
printf '{"Replace": {"%s": "%s"}}\n' "$source" "$cache/at_windows.go" >"$cache/overlay.json"

GOOS=windows GOARCH=amd64 CGO_ENABLED=0 exec go test -overlay "$cache/overlay.json" -exec "'$(realpath "$0")' --run" "$@"
