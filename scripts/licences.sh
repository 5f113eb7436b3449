#!/usr/bin/env bash
# Prints the licence of memcensus, and those of all that its binary holds for $GOOS and $GOARCH.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")/.."

heading() { printf '\n\n======== %s\n\n' "$1"; }

cat LICENSE
printf '\nThe binary also holds the works below.\n'

heading "The viewer's libraries"
sed -n '/^\/\*$/,/^\*\/$/p' internal/present/web/static/viewer.js | sed '1d;$d'

heading "Go, $(go env GOVERSION)"
goroot=$(go env GOROOT)
# Some distributions keep Go's licence elsewhere. That of golang.org/x/sys is the same.
[[ -f $goroot/LICENSE ]] || goroot=$(go list -m -f '{{.Dir}}' golang.org/x/sys)
cat "$goroot/LICENSE"

# A folder within a module may have a licence of its own.
go list -deps -f '{{if and .Module (not .Module.Main)}}{{.ImportPath}} {{.Module.Path}} {{.Module.Version}} {{.Module.Dir}}{{end}}' ./cmd/memcensus |
	while read -r package module version dir; do
		found=
		while [[ $package == "$module"* ]]; do
			for file in "$dir${package#"$module"}"/{LICEN[SC]E,COPYING,NOTICE}*; do
				found=yes
				printf '%s\t%s\n' "$package $version, ${file##*/}" "$file"
			done
			package=${package%/*}
		done
		[[ -n $found ]] || { echo "$module has no licence file; see whether it may be shipped" >&2 && exit 1; }
	done | LC_ALL=C sort -u |
	while IFS=$'\t' read -r title file; do
		heading "$title"
		tr -d '\r' <"$file"
	done
