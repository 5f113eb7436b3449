package fragmentation

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestUnsoundHeapGivesAReasonAndNoFigure(t *testing.T) {
	heaps := compile(t, "heaps.c")
	for steps, reason := range map[string]string{
		"frag overflow":         "it is corrupt (an impossible size of the chunk at 0x",
		"fastbins fastbin-loop": "it is corrupt (a broken fastbin",
		"own-brk frag":          "it is not in one piece",
	} {
		t.Run(steps, func(t *testing.T) {
			snap(t, start(t, nil, heaps, strings.Fields(steps)...).Process.Pid).declines(reason)
		})
	}
}

// On a loaded machine the program can be off the processor for a whole walk. Then
// there is a figure, and it must be right.
func TestBusyHeapIsNeverCalledCorrupt(t *testing.T) {
	pid := start(t, nil, compile(t, "heaps.c"), "churn").Process.Pid
	harness.Eventually(t, "a walk is overtaken", func() bool {
		s := snap(t, pid)
		live := s.table("nodes").Where("path", "malloc/live")
		if len(live) == 0 {
			s.declines("it kept changing during the walk")
			return true
		}
		harness.Near(t, "live", live.Sum("size"), 49*mib, 5)
		return false
	})
}

func TestOtherAllocatorsAreNamed(t *testing.T) {
	heaps := compile(t, "heaps.c")
	for name, library := range map[string]string{"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"} {
		t.Run(name, func(t *testing.T) {
			found, _ := filepath.Glob("/usr/lib/*/" + library)
			if len(found) == 0 {
				testenv.Unavailable(t, "needs %s", library)
			}
			snap(t, start(t, []string{"LD_PRELOAD=" + found[0]}, heaps, "frag").Process.Pid).declines("the program allocates with " + name)
		})
	}
}
