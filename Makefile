TOOLS := $(CURDIR)/.tools
BIN := $(TOOLS)/main/bin
IF_INSTALLED := $(CURDIR)/scripts/if-installed.sh
# It names the tests that were skipped, and why.
GOTEST := go run gotest.tools/gotestsum@v1.13.0 --format pkgname --
MODULES := . sdk examples/shop test/clients/subject bench/clients/minimal
CONCURRENT := ./internal/recorder ./internal/source/client ./test/clients
# The end-to-end tests that also run on a binary with the race detector. None of their values
# depends on the recorder's own size or speed.
RACE_PACKAGES := ./test/quick ./test/live ./test/heap ./test/serve ./test/answers ./test/cclient
RACE_TESTS := KnownAllocationsThrough \
	CtlFindsItsOwn ExplicitRequests WhatARequestCanChoose SpeaksPlainJSON ExecStartsANewProc OrphansAreFollowed \
	ANewcomerByName EveryProcessCatches ForkExecAndExit TargetAndTheFileSurvive \
	CtlStartsAndStopsTracking KilledCommandLeaves OrdinaryUserProfiles TargetCarriesOn \
	CallsOverTheNetwork TLSWithAStoredToken ABadConfiguration AKilledProgramsLast TheWholeHost \
	DetailedDumpIsTakenAbove KeepBoundsAnEndless EventsReachTheTimeline SeveralRecordersGetLarge
FUZZTIME := 30s
OTHER_GO = $(shell awk '$$1 == "Go" && $$3 == "toolchain" { print $$2 }' scripts/versions.txt)
# For builds that only show that the code compiles, in half the time.
UNOPTIMIZED := -gcflags 'all=-N -l -dwarf=false'
WEB_MODULES := web/node_modules/.package-lock.json
AGENT_MODULES := agents/node/node_modules/.package-lock.json

.PHONY: build dist quick test packages tools versions lint generate check-generated test-sdk test-go test-race bench fuzz

build:
	CGO_ENABLED=0 go build -o bin/memcensus ./cmd/memcensus

# TARGETS, VERSION, DIST and MAINTAINER are described in docs/install.md.
dist:
	scripts/dist.sh $(TARGETS)

# Needs only Go. -short leaves out the unit tests that are slow or need other programs.
quick:
	CGO_ENABLED=0 go test -short ./internal/... ./test/layout
	CGO_ENABLED=0 go -C sdk test -short ./...
	CGO_ENABLED=0 go test -count 1 ./test/quick

test: packages tools lint check-generated test-sdk test-go

packages:
	scripts/install-packages.sh

tools:
	scripts/install-tools.sh

versions:
	scripts/install-versions.sh

lint: packages tools $(AGENT_MODULES)
	set -e; for module in $(MODULES); do (cd $$module && $(BIN)/golangci-lint run --build-tags sdk ./...); done
	go mod tidy -diff
	set -e; for target in linux/arm64 darwin/arm64 windows/amd64; do \
		export GOOS=$${target%/*} GOARCH=$${target#*/} CGO_ENABLED=0; go build $(UNOPTIMIZED) -o /dev/null ./cmd/memcensus; go -C sdk vet $(UNOPTIMIZED) ./...; done
	cd proto && $(BIN)/buf lint
	$(IF_INSTALLED) npx --yes @biomejs/biome@2.6.11 lint --error-on-warnings $$(git ls-files '*.js' '*.mjs' '*.cjs')
	cd agents/node && $(IF_INSTALLED) npm run --silent check
	$(IF_INSTALLED) $(BIN)/ruff check --no-cache examples test/workloads bench/leaks
	$(IF_INSTALLED) $(BIN)/mypy --strict --cache-dir /dev/null --exclude /reported/ examples/python bench/leaks/corpus/testdata

generate: tools $(WEB_MODULES)
	cd proto && $(BIN)/buf generate
	$(MAKE) -C sdk/c
	$(MAKE) -C agents/malloc
	cd web && npm run --silent build
	$(MAKE) -C agents/jvmti

# What is built and committed must be what its source gives.
check-generated: tools $(WEB_MODULES)
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && mkdir "$$fresh/proto" && \
	(cd proto && $(BIN)/buf generate -o "$$fresh/proto") && cd "$$fresh" && \
	for file in $$(find internal -type f); do cmp "$$file" "$(CURDIR)/$$file" || { echo "run 'make generate'" >&2; exit 1; }; done
	$(MAKE) -C sdk/c check
	$(MAKE) -C agents/malloc check
	cd web && $(IF_INSTALLED) npm run --silent check
	$(MAKE) -C agents/jvmti check

test-sdk: versions
	go -C sdk test -race ./...
	set -e; for release in $(OTHER_GO); do CGO_ENABLED=0 GOROOT= $(IF_INSTALLED) $(TOOLS)/versions/Go-$$release/bin/go -C sdk test ./...; done

%/node_modules/.package-lock.json: %/package-lock.json | packages
	cd $* && $(IF_INSTALLED) npm ci --silent

# DevTools' own engine, which the tests of heap dumps compare with.
ORACLE := test/heapdump/devtools
$(ORACLE)/oracle.mjs: $(ORACLE)/package-lock.json $(ORACLE)/build.mjs | packages
	cd $(ORACLE) && $(IF_INSTALLED) npm ci --silent && $(IF_INSTALLED) npm run --silent build

# Most tests spend their time waiting, so two packages run at once. Those that take the
# whole machine's memory as their truth, or need both cores, run alone.
test-go: $(WEB_MODULES) packages versions $(ORACLE)/oracle.mjs
	$(GOTEST) -race -count 1 -p 2 $(CONCURRENT)
	$(GOTEST) -count 1 -p 2 -timeout 20m $$(go list ./... | grep -v '/test/\(clients\|live\|attach\|leaks\)$$')
	$(GOTEST) -count 1 -p 1 -timeout 20m ./test/live ./test/attach ./test/leaks
	$(MAKE) test-race

test-race:
	MEMCENSUS_TEST_RACE=1 $(GOTEST) -count 1 -p 1 -run "$$(echo $(RACE_TESTS) | tr ' ' '|')" $(RACE_PACKAGES)

bench: $(WEB_MODULES) packages versions $(ORACLE)/oracle.mjs
	@failed=0; for bench in bench/*/main.go; do echo "== $$(dirname $$bench)"; go run ./$$(dirname $$bench) || failed=1; done; exit $$failed

# Without a cap, minimizing one long input can take a fuzzer's whole time.
fuzz:
	@set -e; grep -rHo --include '*_test.go' '^func Fuzz[A-Za-z0-9]*' internal | while IFS=': ' read -r file _ name; do \
		go test ./$$(dirname $$file) -run '^$$' -fuzz "^$$name$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 100x; done
