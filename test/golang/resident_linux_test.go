package golang

import (
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const notResident = "go/(claimed, not resident)"

func TestResidentBytesAreMeasured(t *testing.T) {
	t.Parallel()
	// Without a measurement, the ballast would be taken to explain the mapping.
	s := start(t, build{}.make(t, "subject"), "ballast 400", "mmap 100", "blocks 64", "globals 24", "goroutines 1000")
	for _, detail := range []string{"detailed", "light"} {
		file := s.snap("--detail", detail)
		ledger := harness.Table(t, file, "ledger")
		harness.CheckSums(t, file)
		harness.Near(t, "go/heap", bytesUnder(ledger, "go/heap"), 464*mib, 1)
		harness.Near(t, notResident, -bytesUnder(ledger, notResident), 400*mib, 4)
		harness.Near(t, "the mapping", bytesUnder(ledger, "mmap")+bytesUnder(ledger, "anonymous"), 100*mib, 3)
		harness.Near(t, "go/globals", bytesUnder(ledger, "go/globals"), 24*mib, 2)
		harness.Near(t, "go/stacks", bytesUnder(ledger, "go/stacks"), s.figures("metrics")["/memory/classes/heap/stacks:bytes"], 1)
	}
}

func TestIdleMemoryIsResidentUntilItIsReleased(t *testing.T) {
	t.Parallel()
	s := start(t, build{}.make(t, "subject"), "blocks 96", "drop", "gc 1")
	file := s.snap()
	harness.Near(t, "go/free", bytesUnder(harness.Table(t, file, "ledger"), "go/free"), 96*mib, 5)
	harness.Near(t, "its resident part", entry(harness.Table(t, file, "nodes").Where("path", "go").One(t), "free_resident"), 96*mib, 5)

	s.do("release")
	file = s.snap()
	harness.Near(t, "what is released", entry(harness.Table(t, file, "nodes").Where("path", "go/free").One(t), "released"), 98*mib, 6)
	if ledger := harness.Table(t, file, "ledger"); bytesUnder(ledger, "go") > 8*mib {
		t.Errorf("after the release the ledger is %v", ledger)
	}
}

func TestAStaticProgramDoesNotPassMallocOffAsMmap(t *testing.T) {
	t.Parallel()
	static := build{flags: []string{"-ldflags=-linkmode=external -extldflags=-static"}}
	ledger := harness.Table(t, start(t, static.make(t, "subject"), "blocks 16", "malloc 64").snap(), "ledger")
	harness.Near(t, "go/heap", bytesUnder(ledger, "go/heap"), 16*mib, 5)
	harness.Near(t, "malloc's memory", bytesUnder(ledger, "malloc")+bytesUnder(ledger, "malloc-or-mmap"), 64*mib, 5)
}
