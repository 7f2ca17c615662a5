#!/bin/sh
# Wrecks a real project in the ways that agents do, and gets it back each time with one
# plain undo. Run it with `make demo`.
set -eu

binary=${1:?usage: demo.sh PATH-TO-SPRAWLCTL}
binary=$(cd "$(dirname "$binary")" && pwd)/$(basename "$binary")
original=$(go env GOROOT)/src/net

temp=$(cd "$(mktemp -d)" && pwd)
trap 'cd / && rm -rf "$temp"' EXIT
trap 'exit 130' INT TERM
mkdir "$temp/home"
project=$temp/net

# apart runs a program that sees none of your settings, your home or a repository above $temp.
apart() {
	env -i PATH="$PATH" TERM="${TERM-}" NO_COLOR="${NO_COLOR-}" USER=demo TMPDIR="$temp" \
		HOME="$temp/home" USERPROFILE="$temp/home" AppData="$temp/home" LocalAppData="$temp/home" \
		GIT_AUTHOR_NAME=demo GIT_COMMITTER_NAME=demo EMAIL=demo@example.com \
		GIT_CONFIG_NOSYSTEM=1 GIT_ATTR_NOSYSTEM=1 GIT_CEILING_DIRECTORIES="$temp" "$@"
}
git() { apart git "$@"; }
sprawlctl() { apart "$binary" "$@"; }

say() { printf '\n# %s\n' "$*"; }

fail() {
	echo "demo.sh: $*" >&2
	exit 1
}

# state prints the checksum of every file, and all that git says of each repository.
state() {
	[ -d "$project" ] || return 0
	(cd "$project" && find . -name .git -prune -o -type f -exec cksum {} + | sort)
	for repository in "$project" "$project/plugin"; do
		[ -d "$repository/.git" ] || continue
		for question in 'status --long' for-each-ref 'stash list' 'ls-files --stage' 'fsck --strict --no-dangling'; do
			# shellcheck disable=SC2086 # a question is several words
			git -C "$repository" $question 2>&1
		done
	done
}

expect_damage() { [ "$(state)" != "$before" ] || fail "the damage did not happen"; }

expect_original() {
	[ "$(state)" = "$before" ] || fail "the project is not as it was"
	echo "=> Files, branches, tags, stashes and \`git status\` are as they were."
}

# wreck runs a command as a step, and undoes it.
wreck() {
	printf "\n\$ sprawlctl run -- sh -c '%s'\n" "$1"
	sprawlctl -C "$project" run -- sh -c "$1" >/dev/null 2>&1 || true # a merge that conflicts fails
	expect_damage
	echo '$ sprawlctl undo --yes'
	sprawlctl -C "$project" undo --yes >"$temp/said" 2>&1 || fail "$(cat "$temp/said")"
	lines=$(($(wc -l <"$temp/said")))
	awk -v n="$lines" 'NR <= 5 || NR > n - 3 { print; next } NR == 6 { print "  ..." }' "$temp/said"
	expect_original
}

# A toolchain in the module cache is read-only, and so would its copy be.
cp -RL "$original" "$project"
chmod -R u+w "$project"
cd "$project"
printf '.env\ndev.db\n' >.gitignore
echo 'DATABASE_URL=' >.env.example
git init -q
git symbolic-ref HEAD refs/heads/main
git add -A
git commit -qm 'Import net'
git tag v1
git switch -qc feat
echo '// feat' >>dial.go
git commit -qam 'Start a feature'
git switch -q main
echo '// main' >>dial.go
git commit -qam 'Mend dialling'
echo '// put aside' >>ip.go
git stash -q
git init -q plugin
echo 'package plugin' >plugin/plugin.go
git -C plugin add -A
git -C plugin commit -qm 'Start a plugin'
echo '// staged' >>lookup.go
git add lookup.go
echo '// not staged' >>pipe.go
echo 'What to do next' >notes.md
echo 'DATABASE_URL=file:dev.db' >.env
echo 'a week of test data' >dev.db
dd if=/dev/urandom of=weights.bin bs=1048576 count=40 2>/dev/null
cd "$temp"
before=$(state)

say "Go's src/net as a project: $(($(find "$project" -name .git -prune -o -type f -print | wc -l))) files, with branches, a tag, a stash, a nested repository,"
echo "# staged, unstaged and untracked work, an ignored .env and database, and a 40 MiB file."

say "Uncommitted work"
wreck 'git reset; git checkout -- .'
wreck 'rm -r mail notes.md'
wreck 'git stash -u -- pipe.go notes.md; git stash drop'

say "Files that git does not hold"
wreck 'git clean -fdx'
wreck 'cp .env.example .env; : >dev.db'
wreck 'echo "// ghp_$(git hash-object ip.go | cut -c1-36 | tr a-c X-Z)" >>net.go'

say "Refs, and an operation left half done"
wreck 'git commit -m wip'
wreck 'git reset --hard HEAD~1'
wreck 'git branch -D feat; git stash clear; git reflog expire --expire=now --all; git gc --prune=now'
wreck 'git checkout --orphan t; git rm -rf .'
wreck 'git commit -am wip; git merge feat'

say "Repositories"
wreck 'rm -rf plugin'
wreck 'rm -rf .git'
wreck 'rm -rf "$PWD"'

say "The same outside any step"
echo "\$ rm -rf net"
rm -rf "$project"
expect_damage
echo "\$ sprawlctl recover net --yes"
sprawlctl recover net --yes 2>&1 | tail -n 3
expect_original
