#!/usr/bin/env bash
# Puts each version in versions.txt that is missing into .tools/versions/NAME-VERSION. Where it
# cannot, the tests of that version skip and say so; with CI=true that is a failure.
set -euo pipefail
scripts=$(cd "$(dirname "$0")" && pwd)
versions=${scripts%/*}/.tools/versions
mkdir -p "$versions"
exec 9>"$versions/.lock" && flock 9

# private_apt runs apt-get on the lists of one release, and leaves those of the system alone.
private_apt() {
	local state=$versions/.apt-$1
	shift
	apt-get -qq -o Dir::Etc::SourceList="$state/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State::Lists="$state/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$state/cache" \
		-o Acquire::Languages=none -o Acquire::IndexTargets::deb::DEP-11::DefaultEnabled=false \
		-o APT::Sandbox::User="$(id -un)" "$@"
}

declare -A updated
unpack_debian() {
	local release=$1 folder=$2 state=$versions/.apt-$1 mirror package
	shift 2
	if [[ -z ${updated[$release]:-} ]]; then
		mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p) || return
		mkdir -p "$state/lists/partial" "$state/cache"
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $release main" >"$state/sources.list"
		private_apt "$release" update || return
		updated[$release]=1
	fi
	mkdir -p "$folder" && (cd "$folder" && private_apt "$release" download "$@") || return
	for package in "$folder"/*.deb; do dpkg -x "$package" "$folder" && rm "$package" || return; done
}

install() {
	local source=$1 folder=$2 root
	shift 2
	case $source in
	conda) micromamba create -y -q -c conda-forge -p "$folder" "$@" >/dev/null ;;
	conda-alone) micromamba create -y -q -c conda-forge --no-deps -p "$folder" "$@" >/dev/null ;;
	toolchain) root=$(cd / && GOTOOLCHAIN=$1 go env GOROOT) && mkdir "$folder" && ln -s "$root/bin" "$folder/bin" ;;
	*) unpack_debian "$source" "$folder" "$@" ;;
	esac
}

failed=()
while read -r name version source packages; do
	folder=$versions/${name#.}-$version
	[[ -z $name || $name == \#* || $source == system || -e $folder/.installed ]] && continue
	rm -rf "$folder"
	# shellcheck disable=SC2086 # one word for each package
	if install "$source" "$folder" $packages </dev/null; then touch "$folder/.installed"; else failed+=("$name $version"); fi
done <"$scripts/versions.txt"
((${#failed[@]})) || exit 0
echo "not installed: ${failed[*]}" >&2
[[ ${CI:-} != true ]]
