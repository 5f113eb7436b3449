package fragmentation

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const notResident = "malloc/(claimed, not resident)"

func TestUntouchedBlocksDoNotSwallowOtherMemory(t *testing.T) {
	s := snap(t, start(t, nil, compile(t, "heaps.c"), "mmapped", "untouched").Process.Pid)
	ledger := s.table("ledger")
	harness.CheckSums(t, s.file)
	harness.Near(t, "live", ledger.Under("malloc/live").Sum("bytes"), 244*mib, 1)
	harness.Near(t, "untouched", -ledger.Under(notResident).Sum("bytes"), 216*mib, 1)
	harness.Near(t, "memory that is not malloc's", ledger.Under("anonymous").Sum("bytes"), 8*mib, 3)
	harness.Says(t, s.answer, "is unexplained; --heap shows")
}

func TestForkedProcessesShareTheirRowsAndOneFinding(t *testing.T) {
	parent := start(t, nil, compile(t, "heaps.c"), "frag", "fork")
	s := snap(t, parent.Process.Pid)
	harness.CheckSums(t, s.file)
	for _, process := range s.table("processes") {
		ledger := s.table("ledger").Where("pid", int(process.Int("pid")))
		harness.Near(t, "free", ledger.Under("malloc/free").Sum("bytes"), 63*mib/2, 1)
		harness.Near(t, "the other's half", -ledger.Under("malloc/(shared with other processes)").Sum("bytes"), 16*mib, 1)
	}
	if found := s.findings().One(t); int(found.Int("pid")) != parent.Process.Pid {
		t.Errorf("the finding is %v; want it for the parent", found)
	}
	harness.Says(t, s.answer, "only once the processes that share it have trimmed too")
}

var memoryLines = regexp.MustCompile(`(?m)^(Anonymous|Pss_Anon|VmPTE):.*$`)

func TestWalkLeavesThePagesAsTheyWere(t *testing.T) {
	program := start(t, nil, compile(t, "heaps.c"), "long-arena", "mmapped", "untouched", "trim", "fastbins", "fork")
	memory := func() (lines []string) {
		for _, name := range []string{"smaps_rollup", "status"} {
			text, err := os.ReadFile(filepath.Join("/proc", program.PID(), name))
			if err != nil {
				t.Fatal(err)
			}
			lines = append(lines, memoryLines.FindAllString(string(text), -1)...)
		}
		return lines
	}
	// Until the child sleeps too, it still takes pages for itself.
	for _, process := range snap(t, program.Process.Pid, "--detail", "light").table("processes") {
		waitUntilAsleep(t, int(process.Int("pid")))
	}
	before := memory()
	if walked := snap(t, program.Process.Pid).table("nodes").Where("path", "malloc/live"); len(walked) != 2 {
		t.Fatalf("%d heaps were walked, want 2", len(walked))
	}
	if after := memory(); !slices.Equal(before, after) {
		t.Errorf("the target had %q, and now has %q", before, after)
	}
}
