#!/usr/bin/env bash
# Runs a check whose tool may be missing: then it is skipped, or with CI=true fails.
if command -v "$1" >/dev/null; then
	exec "$@"
fi
echo "skipped, because $(basename "$1") is not installed: $*" >&2
[[ ${CI:-} != true ]]
