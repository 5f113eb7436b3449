package fragmentation

import (
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

// recording is `memcensus run` on testdata/heaps.c.
type recording struct {
	*harness.Program
	snapshot
}

func run(t *testing.T, step string, flags ...string) recording {
	t.Helper()
	file := filepath.Join(t.TempDir(), "run.census")
	args := append(append([]string{"run", "-o", file, "--timeout", "1m"}, flags...), "--", compile(t, "heaps.c"), step)
	return recording{start(t, nil, harness.Binary(t), args...), snapshot{t: t, file: file}}
}

func (r recording) dump() { harness.Memcensus(r.t, "ctl", "dump", "--recorder", r.PID()) }

func TestFindingHoldsUntilTheProgramCuresIt(t *testing.T) {
	r := run(t, "frag")
	r.dump()
	harness.Near(t, "the finding", r.findings().One(t).Int("bytes"), 29*mib, 5)

	r.Say("trim")
	r.Line()
	harness.WaitForDump(t, r.file)
	if found := r.findings(); len(found) > 0 {
		t.Errorf("after the trim the findings are still %v", found)
	}
}

func TestLedgerIsSensibleUnderTheHeapProfiler(t *testing.T) {
	r := run(t, "frag", "--heap", "--heap-interval", "0")
	r.dump()
	r.Finish()
	found := r.findings().One(t)
	harness.Near(t, "the finding", found.Int("bytes"), 29*mib, 5)
	harness.CheckSums(t, r.file)
	ledger := r.table("ledger", "--at", strconv.FormatInt(found.Int("dump"), 10))
	harness.Near(t, "live", ledger.Under("malloc/live").Sum("bytes"), mib/2, 5)
	harness.Near(t, "free", ledger.Under("malloc/free").Sum("bytes"), 63*mib/2, 1)
}
