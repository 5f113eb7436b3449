#!/usr/bin/env bash
# Makes the archives, Debian packages and checksums of a release; docs/install.md has the settings.
#
#   dist.sh [OS/ARCH...]
set -euo pipefail
cd "$(dirname "$0")/.."
umask 022
export CGO_ENABLED=0 LC_ALL=C TZ=UTC

fail() { echo "dist.sh: $1" >&2 && exit 1; }

targets=("$@")
(($#)) || targets=(linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64)
[[ $(go env GOHOSTOS) == linux ]] || fail "run it on Linux; elsewhere the man pages would lack the commands that measure"
[[ ${targets[*]} != *linux/* ]] || command -v dpkg-deb >/dev/null || fail "dpkg-deb is missing; install the package dpkg"
[[ ${targets[*]} != *windows/* ]] || command -v zip >/dev/null || fail "zip is missing; install the package zip"

# Every date is the commit's, so that one commit always gives the same bytes.
export SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date +%s)}
dated() { date -d "@$SOURCE_DATE_EPOCH" "$1"; }

describe() {
	git describe --tags --match 'v[0-9]*' 2>/dev/null | sed -E 's/-([0-9]+)-g/+\1.g/' ||
		echo "0.1.0-dev.$(dated +%Y%m%d%H%M%S)"
}
version=${VERSION:-$(describe)}
version=${version#v}
[[ $version =~ ^[0-9][0-9A-Za-z.+-]*$ ]] || fail "\"$version\" is no version; give one such as VERSION=1.2.0 or 1.2.0-rc.1"
# For dpkg, a tilde sorts before the release.
debian_version=${version//-/\~}
maintainer=${MAINTAINER:-The memcensus authors <maintainers@memcensus.invalid>}

mkdir -p "${DIST:=dist}"
dist=$(cd "$DIST" && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# stage DIR: lays out an archive's content for $GOOS and $GOARCH.
# The symbol table stays, because `run` finds the signal state that it inherited through it.
stage() {
	mkdir "$1"
	go build -trimpath -buildvcs=false -o "$1/" \
		-ldflags "-w -X github.com/memcensus/memcensus/internal/cli.release=$version" ./cmd/memcensus
	scripts/licences.sh >"$1/LICENSE"
	cp -r README.md docs "$work/manual/completions" "$1"
	[[ $GOOS == windows ]] || cp -r "$work/manual/man" "$1"
	[[ $GOOS != linux ]] || install -D -m 644 -t "$1/packaging" packaging/{memcensus.service,serve.toml,alerts.yml}
	chmod -R u=rwX,go=rX "$1"
	find "$1" -exec touch -d "@$SOURCE_DATE_EPOCH" {} +
}

# archive NAME
archive() {
	if [[ $GOOS == windows ]]; then
		(cd "$work" && find "$1" | sort | zip -qX "out/$1.zip" -@)
	else
		tar -C "$work" --sort=name --owner=0 --group=0 --numeric-owner -c "$1" | gzip -n >"$work/out/$1.tar.gz"
	fi
}

# debian DIR: packages what was staged.
debian() {
	local root=$1.deb doc=$1.deb/usr/share/doc/memcensus
	put() { install -D -m "${3:-644}" "$1" "$root/$2"; }
	put "$1/memcensus" usr/bin/memcensus 755
	put "$1/completions/memcensus.bash" usr/share/bash-completion/completions/memcensus
	put "$1/completions/memcensus.zsh" usr/share/zsh/vendor-completions/_memcensus
	put "$1/completions/memcensus.fish" usr/share/fish/vendor_completions.d/memcensus.fish
	put packaging/memcensus.service usr/lib/systemd/system/memcensus.service
	put packaging/serve.toml etc/memcensus/serve.toml
	put packaging/debian/lintian-overrides usr/share/lintian/overrides/memcensus
	mkdir -p "$doc"
	cp -r "$1"/{README.md,docs,packaging} "$doc"
	# Debian keeps one copy of the Apache License for all packages.
	sed '/TERMS AND CONDITIONS FOR USE, REPRODUCTION/,/such warranty or additional liability/c\   See /usr/share/common-licenses/Apache-2.0.' "$1/LICENSE" >"$doc/copyright"
	ln -s copyright "$doc/LICENSE" # for the link in README.md
	printf 'memcensus (%s) unstable; urgency=medium\n\n  * Release %s.\n\n -- %s  %s\n' \
		"$debian_version" "$version" "$maintainer" "$(dated -R)" >"$doc/changelog"
	install -D -m 644 -t "$root/usr/share/man/man1" "$1"/man/*
	gzip -9n "$doc/changelog" "$root"/usr/share/man/man1/*

	install -D -m 755 -t "$root/DEBIAN" packaging/debian/{postinst,prerm,postrm}
	put packaging/debian/conffiles DEBIAN/conffiles
	(cd "$root" && find usr -type f | sort | xargs md5sum >DEBIAN/md5sums)
	local control kibibytes
	kibibytes=$(find "$root"/{etc,usr} -type f -printf '%s\n' | awk '{ sum += int(($1 + 1023) / 1024) } END { print sum }')
	control=$(sed "s/@VERSION@/$debian_version/; s/@ARCH@/$GOARCH/; s/@SIZE@/$kibibytes/" packaging/debian/control)
	echo "${control/@MAINTAINER@/"$maintainer"}" >"$root/DEBIAN/control"
	# Any dpkg reads gzip, and xz would take ten times as long.
	dpkg-deb --root-owner-group -Zgzip -z6 --build "$root" "$work/out/memcensus_${debian_version}_$GOARCH.deb" >/dev/null
}

mkdir "$work/out"
go run ./packaging/manual "$work/manual" "$version" "$(dated +%F)"
for target in "${targets[@]}"; do
	export GOOS=${target%/*} GOARCH=${target#*/}
	name=memcensus_${version}_${GOOS}_$GOARCH
	stage "$work/$name"
	archive "$name"
	[[ $GOOS != linux ]] || debian "$work/$name"
done
(cd "$work/out" && sha256sum memcensus_* >SHA256SUMS)

rm -f "$dist"/memcensus_*.{deb,tar.gz,zip}
mv "$work"/out/* "$dist"
ls -1 "$dist"
