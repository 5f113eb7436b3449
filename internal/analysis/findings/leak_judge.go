package findings

import (
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// leastLeakBytes is the least growth that is called a leak.
const leastLeakBytes = 512 << 10

// climb is a series that grows steadily.
type climb struct {
	growth.Verdict
	// node is the node that it is of, or lies in. It is empty for the kernel's figures.
	node string
	// mayBeGarbage is true for growth that is not known to have outlasted a full collection.
	mayBeGarbage bool
	// isShared is true for the kernel's figure of shared memory.
	isShared bool
}

// faster returns the climb that is better proven, or else faster. Either may be nil.
func faster(a, b *climb) *climb {
	if a == nil || b != nil && (a.mayBeGarbage && !b.mayBeGarbage || a.mayBeGarbage == b.mayBeGarbage && b.Rate > a.Rate) {
		return b
	}
	return a
}

// suspect is a process in which something grows steadily.
type suspect struct {
	*history
	// outer is in the kernel's figures, and inner in a node or a stack, which may
	// grow inside memory that the process already has. One of them may be nil.
	outer, inner *climb
	// climb is the one that is reported, or nil if the process is cleared.
	*climb
	// unseen is true if it grows in a collected heap of which only the size is known.
	unseen bool
	row    cause
	heap   string
	stack  cause
}

// judge returns nil for a process in which nothing grows.
func (h *history) judge() *suspect {
	s := &suspect{history: h, outer: h.climbOf(&h.private, "", leastLeakBytes, 1)}
	if shared := h.climbOf(&h.shared, "", leastLeakBytes, 1); shared != nil && !h.fillsFixedSharedMemory() {
		shared.isShared = true
		s.outer = faster(s.outer, shared)
	}
	nodes := slices.DeleteFunc(slices.Clone(h.nodes.all), func(n *nodeSeries) bool { return len(n.points) == 0 || !holdsLiveData(n.path) })
	for _, node := range nodes {
		oneOf := len(nodes)
		if s.outer != nil && mayHoldGarbage(node.path) {
			oneOf = 1 // it is the first place to look for what the footprint shows
		}
		s.inner = faster(s.inner, h.climbOf(&node.series, node.path, leastLeakBytes, oneOf))
	}
	for _, heap := range slices.Sorted(maps.Keys(h.afterCollections)) {
		// This has the truer rate, where garbage grows along with the heap.
		if c := h.climbAfterCollections(heap, s.outer); c != nil && s.inner != nil && s.inner.node == heap && (!c.mayBeGarbage || s.inner.mayBeGarbage) {
			s.inner = c
		} else {
			s.inner = faster(s.inner, c)
		}
	}
	// Samples are the least exact.
	for _, name := range slices.Sorted(maps.Keys(h.heaps)) {
		if s.inner == nil {
			s.inner = h.judgeHeap(name)
		}
	}
	if s.outer == nil && s.inner == nil {
		return nil
	}
	return s
}

// climbOf judges one of several series, of which some may look steady by chance.
func (h *history) climbOf(s *series, node string, least float64, oneOf int) *climb {
	c := &climb{Verdict: growth.Judge(h.judgeable(s), least), node: node}
	if c.Confidence = 1 - float64(oneOf)*(1-c.Confidence); c.Shape != growth.Steady || c.Confidence < growth.LeastConfidence {
		return nil
	}
	if mayHoldGarbage(node) || node == LivePath && h.isMostlyBuffers(c) {
		c.mayBeGarbage = !h.outlastedCollection(c.Verdict)
	}
	return c
}

// climbAfterCollections judges what the collections left in a heap. For Go that is an
// estimate which errs both ways, so its floor is noisier than its middle.
func (h *history) climbAfterCollections(heap string, outer *climb) *climb {
	left := &h.afterCollections[heap].series
	if c := h.climbOf(left, heap, growth.LeastRise(left.points, leastLeakBytes), 1); c != nil || len(left.points) < growth.MinPoints {
		return c
	}
	smooth := &series{growth.Smooth(left.points)}
	least := growth.LeastRise(smooth.points, leastLeakBytes)
	if c := h.climbOf(smooth, heap, least, 1); c != nil || outer == nil {
		return c
	}
	// The footprint has shown that the growth is steady. A collector asks for two or
	// three times what is alive, so less of it need be found here, but in both halves.
	middle := (outer.From + outer.To) / 2
	slower := min(growth.FloorSlope(smooth.points, outer.From, middle), growth.FloorSlope(smooth.points, middle, outer.To))
	c := &climb{Verdict: outer.Verdict, node: heap, mayBeGarbage: !h.outlastedCollection(outer.Verdict)}
	if c.Rate = growth.FloorSlope(smooth.points, outer.From, outer.To); slower < outer.Rate/3 || c.Rise() < least {
		return nil
	}
	return c
}

// judgeable leaves out the end of a process that exits, since it may free its data
// first. A series that breaks off earlier is of something that went away, or that was
// measured only while peaks caused detailed dumps.
func (h *history) judgeable(s *series) []growth.Point {
	const ending, longestEnding = 0.04, 0.1
	first, last := h.seen[0].time, h.seen[len(h.seen)-1].time
	points := s.points
	if len(points) < growth.MinPoints {
		return nil
	}
	if h.proc.Exit != nil {
		end := sort.Search(len(points), func(i int) bool { return points[i].Time > last-ending*(last-first) })
		for end > 1 && points[end-1].Value < points[end-2].Value-leastLeakBytes && points[end-1].Time > last-longestEnding*(last-first) {
			end--
		}
		points = points[:max(end, growth.MinPoints)]
	}
	if points[len(points)-1].Time < last-(last-first)/5 {
		return nil
	}
	return points
}

// judgeHeap passes over a stack that only takes the place of others, as the new
// entries of a full cache do.
func (h *history) judgeHeap(name string) (worst *climb) {
	heap, node := h.heaps[name], collectedHeaps[name]
	if name == model.CategoryMalloc {
		node = LivePath
	}
	if whole := h.climbOf(&heap.total, node, heap.leastRise(&heap.total), 1); whole != nil {
		return whole
	}
	for _, key := range slices.Sorted(maps.Keys(heap.stacks)) {
		stack := heap.stacks[key]
		if c := h.climbOf(stack, node, heap.leastRise(stack), len(heap.stacks)); c != nil && !heap.othersShrink(stack, c) {
			worst = faster(worst, c)
		}
	}
	return worst
}

// othersShrink reports whether the rest of the heap loses what a stack gains.
func (h *heapHistory) othersShrink(stack *series, c *climb) bool {
	rest := slices.Clone(h.total.points[len(h.total.points)-len(stack.points):])
	for i := range rest {
		rest[i].Value = stack.points[i].Value - rest[i].Value
	}
	loss := growth.Judge(rest, c.Rise()/4)
	return loss.Shape == growth.Steady && loss.Rate > c.Rate/2
}

// fillsFixedSharedMemory is true for a pool such as a database's buffers, which is
// mapped whole at the start and takes up memory as it is used.
func (h *history) fillsFixedSharedMemory() bool {
	room, used := h.sharedRoom.points, h.shared.points
	return len(room) > 0 && room[len(room)/3].Value >= used[len(used)-1].Value
}

// needsInnerClimb is true if growth of the footprint in a row may be of free memory
// or garbage, and a provider can tell.
func (h *history) needsInnerClimb(row string, outer *climb) bool {
	if live := h.nodes.byPath[LivePath]; rootOf(row) == model.CategoryMalloc && live != nil && h.judgeable(&live.series) != nil &&
		growth.FloorSlope(live.points, outer.From, outer.To) < outer.Rate/4 {
		return true
	}
	heap := collectedHeaps[rootOf(row)]
	return model.Under(row, FreePath) || isSlack(row) || slices.ContainsFunc(h.nodes.all, func(n *nodeSeries) bool {
		return len(n.points) >= growth.MinPoints && mayHoldGarbage(n.path) && holdsLiveData(n.path) &&
			(row == "" || model.Under(n.path, heap) || strings.HasSuffix(row, n.path) || n.path == arrayBuffers && rootOf(row) == model.CategoryMalloc)
	})
}
