#!/usr/bin/env bash
# Installs the Debian packages in packages.txt that are missing. Where it may not,
# the tests that need them skip and say so; with CI=true that is a failure.
set -euo pipefail

give_up() {
	echo "not installed: ${missing[*]} ($1)" >&2
	[[ ${CI:-} != true ]] || exit 1
	exit 0
}

missing=()
while read -r package program; do
	[[ -n $program ]] && command -v "$program" >/dev/null && continue
	[[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] || missing+=("$package")
done < <(grep -v '^#' "$(dirname "$0")/packages.txt" | sort -u)
((${#missing[@]})) || exit 0
command -v apt-get >/dev/null || give_up "this is not Debian"
((EUID == 0)) || give_up "run 'make packages' as root"

# The tests start their own servers, so keep the packages from starting theirs.
policy=/usr/sbin/policy-rc.d
if [[ ! -e $policy ]]; then
	printf '#!/bin/sh\nexit 101\n' >"$policy" && chmod +x "$policy"
	trap 'rm -f "$policy"' EXIT
fi
export DEBIAN_FRONTEND=noninteractive
apt-get update -qq && apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null || give_up "apt-get failed"
