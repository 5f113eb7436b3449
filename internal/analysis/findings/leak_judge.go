package findings

import (
	"maps"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// leastLeakBytes is the least growth that is called a leak.
const leastLeakBytes = 512 << 10

// suspect is a process in which something grows steadily.
type suspect struct {
	*history
	growth.Verdict
	// inFootprint is false if only a node or a stack grows, inside memory that the
	// process already had.
	inFootprint bool
	// node is the node that gave it away, if one did.
	node string
	// The rest is set by place.
	row   cause
	heap  string
	stack cause
}

// judge returns nil for a healthy process.
func (h *history) judge() *suspect {
	var worst *suspect
	consider := func(verdict growth.Verdict, inFootprint bool, node string) {
		// The kernel's figure is the rate that matters, where it shows the leak.
		if verdict.Shape == growth.Steady && (worst == nil || worst.inFootprint == inFootprint && verdict.Rate > worst.Rate) {
			worst = &suspect{history: h, Verdict: verdict, inFootprint: inFootprint, node: node}
		}
	}
	consider(h.judgeSeries(&h.private, leastLeakBytes), true, "")
	if !h.fillsFixedSharedMemory() {
		consider(h.judgeSeries(&h.shared, leastLeakBytes), true, "")
	}
	if worst != nil {
		return worst
	}
	// Children first, so that a parent must grow faster to be named.
	for _, node := range slices.Backward(h.nodes.all) {
		if holdsLiveData(node.path) {
			consider(oneOf(len(h.nodes.all), h.judgeSeries(&node.series, leastLeakBytes)), false, node.path)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(h.heaps)) {
		consider(h.judgeHeap(h.heaps[name]), false, "")
	}
	return worst
}

// oneOf allows for chance: among many series, some will look steady.
func oneOf(count int, verdict growth.Verdict) growth.Verdict {
	if verdict.Confidence = 1 - float64(count)*(1-verdict.Confidence); verdict.Confidence < growth.LeastConfidence {
		verdict.Shape = min(verdict.Shape, growth.Uneven)
	}
	return verdict
}

// judgeSeries leaves out the end of a process that exits, since it may free its
// data first. A series that breaks off earlier is of something that went away.
func (h *history) judgeSeries(s *series, least float64) growth.Verdict {
	const ending = 0.04
	first, last := h.seen[0].time, h.seen[len(h.seen)-1].time
	points := s.points
	if len(points) < growth.MinPoints || points[len(points)-1].Time < last-(last-first)/5 {
		return growth.Verdict{Shape: growth.TooShort}
	}
	if h.proc.Exit != nil {
		end := sort.Search(len(points), func(i int) bool { return points[i].Time > last-ending*(last-first) })
		points = points[:max(end, growth.MinPoints)]
	}
	return growth.Judge(points, least)
}

// judgeHeap passes over a stack that only takes the place of others, as the new
// entries of a full cache do.
func (h *history) judgeHeap(heap *heapHistory) growth.Verdict {
	worst := h.judgeSeries(&heap.total, heap.leastRise(&heap.total))
	if worst.Shape == growth.Steady {
		return worst
	}
	for _, stack := range heap.stacks {
		verdict := oneOf(len(heap.stacks), h.judgeSeries(stack, heap.leastRise(stack)))
		if verdict.Shape == growth.Steady && (worst.Shape != growth.Steady || verdict.Rate > worst.Rate) && !heap.othersShrink(stack, verdict) {
			worst = verdict
		}
	}
	return worst
}

// othersShrink reports whether the rest of the heap loses what a stack gains.
func (h *heapHistory) othersShrink(stack *series, verdict growth.Verdict) bool {
	rest := slices.Clone(h.total.points[len(h.total.points)-len(stack.points):])
	for i := range rest {
		rest[i].Value = stack.points[i].Value - rest[i].Value
	}
	loss := growth.Judge(rest, verdict.Rise()/4)
	return loss.Shape == growth.Steady && loss.Rate > verdict.Rate/2
}

// fillsFixedSharedMemory is true for a pool such as a database's buffers, which is
// mapped whole at the start and takes up memory as it is used.
func (h *history) fillsFixedSharedMemory() bool {
	room, used := h.sharedRoom.points, h.shared.points
	if len(room) == 0 {
		return false
	}
	return room[len(room)/3].Value >= used[len(used)-1].Value
}

// holdsLiveData is false for the nodes whose growth says nothing by itself.
func holdsLiveData(path string) bool {
	for _, root := range []string{model.TracingRoot, model.GlobalRoot, model.SharedMemoryRoot, FreePath} {
		if model.Under(path, root) {
			return false
		}
	}
	return path != model.CategoryMalloc
}

// isExcused is true if the bytes turn out to be free: that is fragmentation.
func (s *suspect) isExcused() bool { return model.Under(s.row.path(), FreePath) }
