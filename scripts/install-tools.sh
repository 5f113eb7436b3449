#!/usr/bin/env bash
# Puts the pinned linters, the protobuf compiler and a gRPC client
# into .tools/. They come from conda-forge; without micromamba the tools that are
# written in Go are built from source, and the other checks are skipped.
set -euo pipefail
tools=$(cd "$(dirname "$0")/.." && pwd)/.tools

golangci_lint=2.12.2
buf=1.66.0
grpcurl=1.9.3

if command -v micromamba >/dev/null; then
	create() { [[ -d $1/bin ]] || micromamba create -y -q -c conda-forge -p "$@" >/dev/null; }
	create "$tools/main" "golangci-lint=$golangci_lint" "buf=$buf" ruff=0.16.9 mypy=2.3.0
	create "$tools/grpcurl" "grpcurl=$grpcurl"
else
	export GOBIN=$tools/main/bin
	[[ -x $GOBIN/golangci-lint ]] || go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint"
	[[ -x $GOBIN/buf ]] || go install "github.com/bufbuild/buf/cmd/buf@v$buf"
	[[ -x $tools/grpcurl/bin/grpcurl ]] || GOBIN=$tools/grpcurl/bin go install "github.com/fullstorydev/grpcurl/cmd/grpcurl@v$grpcurl"
fi
