#!/usr/bin/env bash
# Makes docs/viewer.png, the README's picture, from a recording of examples/shop.
# It needs chromium, pngquant, fonts-inter, and `npm ci` in web/.
set -euo pipefail
repo=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

go -C "$repo" build -o "$work/memcensus" ./cmd/memcensus
go -C "$repo/examples/shop" build -o "$work/shop"
./memcensus run -q --interval 200ms --max-cost 50 -o shop.census -- ./shop -for 12s
MEMCENSUS=$work/memcensus CHROMIUM=$(command -v chromium) node "$repo/web/run.mjs" "$repo/web/tools/picture.ts" shop.census full.png
pngquant --force --strip --output "$repo/docs/viewer.png" full.png
