#!/bin/sh
# Runs every fuzz target, one after another.
#
#   sh scripts/fuzz.sh [time for each, default 10s] [packages, default ./...]
#
# Go saves a failing input under the package's testdata/fuzz/. Commit it with
# the fix, and it becomes a seed that every `go test` tries.
set -eu
cd "$(dirname "$0")/.."
each=${1:-10s}
[ $# -eq 0 ] || shift
[ $# -gt 0 ] || set -- ./...

log=$(mktemp)
trap 'rm -f "$log"' EXIT
packages=$(go list "$@")
targets=0 failed=0 total=0
for package in $packages; do
	dir=$(go list -f '{{.Dir}}' "$package")
	grep -qs '^func Fuzz' "$dir"/*_test.go || continue
	names=$(go test -list '^Fuzz' "$package")
	for target in $(echo "$names" | grep '^Fuzz'); do
		targets=$((targets + 1))
		# By default, shrinking one new input may take longer than the whole run.
		if go test -run '^$' -fuzz "^$target\$" -fuzztime "$each" -fuzzminimizetime 100x "$package" >"$log" 2>&1; then
			inputs=$(sed -n 's/.*execs: \([0-9]*\).*/\1/p' "$log" | tail -n 1)
			total=$((total + ${inputs:-0}))
			echo "ok   $package $target: ${inputs:-0} inputs"
		else
			failed=$((failed + 1))
			echo "FAIL $package $target"
			cat "$log"
		fi
	done
done
echo "$targets targets, $total inputs, $failed failed"
[ "$targets" -gt 0 ] && [ "$failed" -eq 0 ]
