package findings

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// leastUnseenRise is above what an idle Node's heap gains from compiling its code.
const leastUnseenRise = 8 << 20

// doubtOfUnseenHeap is for a Node of whose heap only the size is known. V8 takes room in
// bursts, so a short leak can look like steps. It returns "" unless the heap is still growing.
func (h *history) doubtOfUnseenHeap() string {
	heap := h.nodes.byPath[collectedHeaps[model.CategoryV8]]
	if heap == nil || len(heap.points) < 2 || len(h.collections.full) > 0 || len(h.heaps) > 0 {
		return ""
	}
	first, last := h.seen[0].time, h.seen[len(h.seen)-1].time
	warm, middle := first+(last-first)/5, first+(last-first)/2
	rise := growth.FloorSlope(heap.points, warm, last) * (last - warm)
	lateRise := growth.FloorSlope(heap.points, middle, last) * (last - middle)
	if last-first >= surelyCollectedAfter || rise < max(leastUnseenRise, heap.points[len(heap.points)-1].Value/3) || lateRise < rise/4 {
		return ""
	}
	return describeUnseen(heap.path, rise)
}

func describeUnseen(heap string, rise float64) string {
	return fmt.Sprintf("%s grew by %s, which may be garbage; record with --heap, or %s", heap, units.Bytes(int64(rise)), collectAdvice)
}
