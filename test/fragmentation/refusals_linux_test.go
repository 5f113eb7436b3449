package fragmentation

import (
	"strings"
	"testing"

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

// On a loaded machine the program can be off the processor for a whole walk, which is then exact.
// The churn holds 16,384 blocks of 3,116 bytes on average, and the holes leave 0.5 MiB live.
func TestBusyHeapGetsAMarkedEstimate(t *testing.T) {
	pid := start(t, nil, compile(t, "heaps.c"), "long-arena", "frag", "churn").Process.Pid
	estimates := 0
	harness.Eventually(t, "some walks are overtaken", func() bool {
		s := snap(t, pid)
		nodes := s.table("nodes")
		harness.Near(t, "live", nodes.Where("path", "malloc/live").Sum("size"), 16384*3116+512*1024+2400*1024, 2)
		harness.CheckSums(t, s.file)
		if entry(nodes.Where("path", "malloc").One(t), "estimate") != nil {
			harness.Says(t, s.answer, "about 5")
			estimates++
		}
		return estimates == 5
	})
}
