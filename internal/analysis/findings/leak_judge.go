package findings

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/model"
)

// The least growth that is called a leak. A runtime that compiles as it goes gains
// more than leastLeakBytes for a minute or so, inside its heap and beside it.
const (
	leastLeakBytes     = 512 << 10
	leastCompiledBytes = 1 << 20
	leastBesideJIT     = 4 << 20
)

// mostOfRate is the part of a rate that a row or a stack must have to explain it.
const mostOfRate = 0.5

// layer orders the series of a process, from those that lie inside others outwards.
type layer int

const (
	namedLayer layer = iota // a provider's node
	heapLayer               // a collected heap, malloc's blocks, or a runtime's pools
	outerLayer              // the kernel's count of private memory
	sharedLayer
)

// climb is a series that grows steadily.
type climb struct {
	growth.Verdict
	layer layer
	// node is the node that it is of, or lies in. It is empty for the kernel's counts.
	node string
}

// suspect is one thing that grows steadily in a process.
type suspect struct {
	*history
	climb
	blamed []origin.Call
	row    cause
	heap   string
	stack  cause
	// types are those that explain the growth, the fastest first.
	types []typeChange
}

// suspects returns what grows steadily, and is known to be no garbage.
func (h *history) suspects() (found []*suspect) {
	climbs := slices.Concat(h.namedClimbs(), h.heapClimbs())
	// Samples are the least exact, so they come in only where nothing else grows.
	for _, name := range slices.Sorted(maps.Keys(h.heaps)) {
		if !slices.ContainsFunc(climbs, func(c climb) bool { return h.profileMayLieIn(name, c.node) }) {
			climbs = append(climbs, h.profileClimbs(name)...)
		}
	}
	if c, ok := h.outerClimb(climbs); ok {
		climbs = append(climbs, c)
	}
	if c, ok := h.climbOf(h.shared.points, leastLeakBytes, 1); ok && !h.fillsFixedSharedMemory() {
		climbs = append(climbs, climb{c, sharedLayer, ""})
	}
	for _, c := range h.withoutRepeats(climbs) {
		found = append(found, &suspect{history: h, climb: c})
	}
	return found
}

// climbOf reports whether a series grows steadily. oneOf is how many series are tested together,
// and lowers the confidence, since some may look steady by chance (the Bonferroni correction).
func (h *history) climbOf(points []growth.Point, least float64, oneOf int) (growth.Verdict, bool) {
	verdict := h.clock.judge(h.judgeable(points), least)
	verdict.Confidence = 1 - float64(oneOf)*(1-verdict.Confidence)
	// The end of a warm-up and a little drift can add up to a small rise.
	isClear := verdict.Rise() >= 2*leastLeakBytes || verdict.Confidence >= highConfidence
	return verdict, verdict.Shape == growth.Steady && verdict.Confidence >= growth.LeastConfidence && isClear
}

// judgeable returns the points that can be judged. It leaves out the end of a process that exits,
// since it may free its data first. A series that breaks off earlier is of something that went away,
// or that was measured only while peaks caused detailed dumps.
func (h *history) judgeable(points []growth.Point) []growth.Point {
	// The ending is a part of the life, and is longer while the series still falls. A series
	// must reach into the last part, one in lastPart, of the time in which the process worked.
	const ending, longestEnding, lastPart = 0.04, 0.1, 3
	first, last := h.seen[0].time, h.seen[len(h.seen)-1].time
	if len(points) == 0 {
		return nil
	}
	if h.proc.Exit != nil {
		end := sort.Search(len(points), func(i int) bool { return points[i].Time > last-ending*(last-first) })
		earliest := last - longestEnding*(last-first)
		for end > 1 && points[end-1].Value < points[end-2].Value-leastLeakBytes && points[end-1].Time > earliest {
			end--
		}
		points = points[:max(end, 1)]
	}
	worked := last
	if h.clock.isIdle {
		worked = h.clock.slowsAt
	}
	if points[len(points)-1].Time < worked-(worked-first)/lastPart {
		return nil
	}
	return points
}

// leastOutside is the least growth outside a collected heap that counts.
func (h *history) leastOutside() float64 {
	if h.compiles() {
		return leastBesideJIT
	}
	return leastLeakBytes
}

// namedClimbs returns each node that grows with no parent that does, or its children if a few share the growth.
func (h *history) namedClimbs() (climbs []climb) {
	const mostParts, leastPart = 3, 0.2
	nodes := slices.DeleteFunc(slices.Clone(h.nodes.all), func(n *nodeSeries) bool {
		return len(n.points) == 0 || !h.isNamed(n.path)
	})
	steady, children := map[*nodeSeries]growth.Verdict{}, map[*nodeSeries][]*nodeSeries{}
	for _, node := range nodes {
		verdict, ok := h.climbOf(node.points, h.leastOf(node.path), len(nodes))
		// Dead objects may hold memory outside their runtime's own mappings.
		heap := h.Of(node.path)
		if !ok || heap.Collected && !heap.HasOwnMappings() && !h.outlastedCollection(verdict) {
			continue
		}
		above := node.parent
		for above != nil && steady[above].Shape != growth.Steady {
			above = above.parent
		}
		steady[node] = verdict
		if verdict.Rate >= leastPart*steady[above].Rate {
			children[above] = append(children[above], node)
		}
	}
	var split func(node *nodeSeries) []climb
	split = func(node *nodeSeries) (parts []climb) {
		for _, child := range children[node] {
			parts = append(parts, split(child)...)
		}
		if node != nil && (len(parts) < 2 || len(parts) > mostParts) {
			return []climb{{steady[node], namedLayer, node.path}}
		}
		return parts
	}
	return split(nil)
}

// heapClimbs returns the growth of what is alive in each heap.
func (h *history) heapClimbs() (climbs []climb) {
	for _, path := range slices.Sorted(maps.Keys(h.collected)) {
		if verdict, ok := h.climbOfCollected(path); ok {
			climbs = append(climbs, climb{verdict, heapLayer, path})
		}
	}
	inMalloc := h.withoutGarbage(h.nodes.pointsOf(model.MallocLive))
	if verdict, ok := h.climbOf(inMalloc, h.leastOutside(), 1); ok && !h.mayBeHeldByGarbage(verdict) {
		climbs = append(climbs, climb{verdict, heapLayer, model.MallocLive})
	}
	inPools := h.cycles.smallObjects.points
	if verdict, ok := h.climbOf(inPools, leastLeakBytes, 1); ok && !h.mayBeHeldByGarbage(verdict) {
		climbs = append(climbs, climb{verdict, heapLayer, model.CategoryAnonymous})
	}
	return climbs
}

// outerClimb judges the private memory, if possible without the collected heaps, which take
// room by their own rules.
func (h *history) outerClimb(inner []climb) (climb, bool) {
	points := h.withoutGarbage(h.native.points)
	if len(h.collected) == 0 || len(h.judgeable(points)) < growth.MinPoints {
		points = h.private.points
		if slices.ContainsFunc(inner, func(c climb) bool { return h.isInCollectedHeap(c.node) }) {
			return climb{}, false
		}
	}
	verdict, ok := h.climbOf(points, h.leastOutside(), 1)
	return climb{verdict, outerLayer, ""}, ok && !h.mayBeHeldByGarbage(verdict)
}

// profileClimbs returns the growth of a profile as a whole, or else of its fastest stack. It passes
// over a stack that only takes the place of others, as the new entries of a full cache do.
func (h *history) profileClimbs(name string) []climb {
	heap := h.heaps[name]
	if heap.isResident {
		return nil // the kernel's count has the same growth, and tells it from sharing and from garbage
	}
	fastest := climb{layer: heapLayer}
	if declaration := h.Of(name); declaration.HasOwnMappings() {
		fastest.node = declaration.ObjectsPath()
	}
	least, isCollected := h.leastOutside(), h.isInCollectedHeap(name)
	if isCollected {
		least = h.leastOf(fastest.node)
	}
	judge := func(s *series, oneOf int) (growth.Verdict, bool) {
		points := s.points
		if isCollected {
			points = changesOf(points) // it is repeated until the next collection
		}
		leastRise := growth.LeastRise(points, max(least, heap.leastRise(s)))
		verdict, ok := h.climbOf(h.withoutGarbage(points), leastRise, oneOf)
		return verdict, ok && !h.mayBeHeldByGarbage(verdict) && (!isCollected || h.outlastedCollection(verdict))
	}
	if whole, ok := judge(&heap.total, 1); ok {
		fastest.Verdict = whole
		return []climb{fastest}
	}
	for _, key := range slices.Sorted(maps.Keys(heap.stacks)) {
		verdict, ok := judge(heap.stacks[key], len(heap.stacks))
		if ok && verdict.Rate > fastest.Rate && !heap.othersShrink(heap.stacks[key], verdict) {
			fastest.Verdict = verdict
		}
	}
	if fastest.Rate == 0 {
		return nil
	}
	return []climb{fastest}
}

func changesOf(points []growth.Point) []growth.Point {
	return slices.CompactFunc(slices.Clone(points), func(a, b growth.Point) bool { return a.Value == b.Value })
}

// othersShrink reports whether the rest of the heap loses what a stack gains.
func (h *heapHistory) othersShrink(stack *series, gain growth.Verdict) bool {
	rest := slices.Clone(h.total.points[len(h.total.points)-len(stack.points):])
	for i := range rest {
		rest[i].Value = stack.points[i].Value - rest[i].Value
	}
	const leastLossPart = 0.25
	loss := growth.Judge(rest, leastLossPart*gain.Rise())
	return loss.Shape == growth.Steady && loss.Rate > mostOfRate*gain.Rate
}

// fillsFixedSharedMemory is true for a pool such as a database's buffers, which is
// mapped whole at the start and takes up memory as it is used.
func (h *history) fillsFixedSharedMemory() bool {
	const earlyPart = 3 // the room is read after one part in so many of the time
	room, used := h.sharedRoom.points, h.shared.points
	return len(room) > 0 && room[len(room)/earlyPart].Value >= used[len(used)-1].Value
}

// withoutRepeats leaves each climb only the growth that those inside it do not explain.
func (h *history) withoutRepeats(climbs []climb) (kept []climb) {
	const leastOwnPart = 0.35
	// A runtime's objects lie partly in its pools and partly in malloc's, and are one leak.
	isPooled := func(c climb) bool { return c.node == model.CategoryAnonymous || c.node == model.MallocLive }
	if h.cycles.isThere() && slices.ContainsFunc(climbs, func(c climb) bool { return c.layer == outerLayer }) {
		climbs = slices.DeleteFunc(climbs, isPooled)
	}
	slices.SortStableFunc(climbs, func(a, b climb) int { return cmp.Compare(h.depthOf(a), h.depthOf(b)) })
	for _, c := range climbs {
		own := c.Rate
		for _, inner := range kept {
			if h.climbMayLieIn(inner, c) {
				own -= inner.Rate
			}
		}
		if own == c.Rate || own > leastOwnPart*c.Rate && own*(c.To-c.From) > h.leastOutside() {
			c.Rate = own
			kept = append(kept, c)
		}
	}
	return kept
}
