package linux

import (
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
)

func TestSwappedSharedMemoryIsNotTakenForInherited(t *testing.T) {
	// Half of its anonymous pages, resident and swapped, are another's; 900 kB of a segment are in swap.
	r := reading{
		counters: procfs.ParseRollup([]byte("Pss_Anon: 40 kB\nAnonymous: 80 kB\nSwap: 920 kB\nSwapPss: 10 kB\n")),
		status:   procfs.ParseStatus([]byte("RssAnon: 80 kB\nVmSwap: 20 kB\n")),
	}
	if got := r.borneByOthers(); got != 50<<10 {
		t.Errorf("others bear %d kB, want 50", got>>10)
	}
}

func TestInheritedPagesStayDiscountedWhileTheyAreUnmapped(t *testing.T) {
	r := reading{
		counters: procfs.ParseRollup([]byte("Pss_Anon: 10 kB\nAnonymous: 10 kB\n")),
		status:   procfs.ParseStatus([]byte("RssAnon: 610 kB\n")),
	}
	for before, want := range map[int64]int64{800: 600, 200: 200, 0: 0} {
		if got := r.borneAfter(before << 10); got != want<<10 {
			t.Errorf("others bore %d kB and now bear %d, want %d", before, got>>10, want)
		}
	}
}
