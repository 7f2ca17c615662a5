#!/bin/sh
# Installs the coding agents named, or all five, and drives each against a mock model.
# They run only in a network namespace that has nothing but loopback. Needs Linux, ip and bin/sprawlctl.
# LATEST=1 takes their newest releases in place of those that docs/hooks.md names.
set -eu
cache=${XDG_CACHE_HOME:-$HOME/.cache}/sprawl-hosts
[ $# -gt 0 ] || set -- claude codex copilot opencode gemini

if [ ! -x "$cache/node/bin/node" ] && command -v micromamba >/dev/null; then
	micromamba create -y -q -p "$cache/node" -c conda-forge nodejs=24
fi
PATH=$cache/node/bin:$PATH # else the installed Node.js has to be a current one

for host; do
	case $host in
	claude) package=@anthropic-ai/claude-code@2.1.358 ;;
	codex) package=@openai/codex@0.177.4 ;;
	copilot) package=@github/copilot@1.0.102 ;;
	opencode) package=opencode-ai@1.19.5 ;;
	gemini) package=@google/gemini-cli@0.72.0 ;;
	*) echo "$host is not one of claude, codex, copilot, opencode and gemini" >&2 && exit 2 ;;
	esac
	[ -z "${LATEST:-}" ] || package=${package%@*}@latest
	npm install --no-audit --no-fund --loglevel=error --prefix "$cache/$host" "$package"
	PATH=$cache/$host/node_modules/.bin:$PATH
done

PATH=$PWD/bin:$PATH:/usr/sbin go test -count=1 -tags hosts -timeout 30m -v ./cmd/sprawlctl/internal/hosttest \
	-run "TestHosts/^($(echo "$*" | tr ' ' '|'))\$"
