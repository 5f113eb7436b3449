package hprof

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// classesWithHiddenBytes, and their subclasses, are larger than their fields:
// HotSpot injects fields of its own, or pads them against false sharing.
var classesWithHiddenBytes = []string{
	"java.lang.ClassLoader",
	"java.lang.InternalError",
	"java.lang.Module",
	"java.lang.StackFrameInfo",
	"java.lang.Thread",
	"java.lang.invoke.CallSite",
	"java.lang.invoke.MemberName",
	"java.lang.invoke.MethodHandleNatives$CallSiteContext",
	"java.lang.invoke.ResolvedMethodName",
	"java.util.concurrent.ConcurrentHashMap$CounterCell",
	"java.util.concurrent.Exchanger$Node",
	"java.util.concurrent.ForkJoinPool",
	"java.util.concurrent.ForkJoinPool$WorkQueue",
	"java.util.concurrent.SubmissionPublisher$BufferedSubscription",
	"java.util.concurrent.atomic.Striped64$Cell",
}

const maxHiddenBytes = 640

// hotSpotLayouts lists, by the size of an id, the layouts that HotSpot has used, the likeliest first.
var hotSpotLayouts = map[int][]Layout{
	4: {compact, compact.beforeJDK15()},
	8: {
		compressed, compressed.beforeJDK15(), uncompressed, compact, wide, wide.beforeJDK15(),
		{Header: 8, Reference: 8, ArrayHeader: 12},  // compact headers under ZGC
		{Header: 16, Reference: 4, ArrayHeader: 24}, // no compressed class pointers
	},
}

// chooseLayout settles the layout, and with it the size of each class's instances.
func (d *dump) chooseLayout(index *index, given Layout) Layout {
	ancestorsFirst := slices.Clone(d.classes)
	slices.SortStableFunc(ancestorsFirst, func(a, b *class) int { return cmp.Compare(a.depth, b.depth) })

	layout, origin, measured := given, "as given", false
	switch {
	case given != Layout{}:
	case d.isAndroid():
		layout, origin = dalvik, "Dalvik"
		if _, ok := d.names.indexes["shadow$_klass_"]; ok {
			layout, origin = art, "ART"
		}
	default:
		layout, measured = d.inferLayout(index, ancestorsFirst)
		if measured {
			origin = "inferred"
		} else {
			layout, origin = d.usualLayout(), "assumed"
		}
	}
	d.graph.Layout = layout.String() + "; " + origin

	for i, size := range layout.instanceSizes(ancestorsFirst) {
		c := d.classes[i]
		c.size = size
		if gap := int64(c.smallestGap); measured && c.hasHidden && gap > size && gap <= size+maxHiddenBytes {
			c.size = gap
		}
	}
	return layout
}

// usualLayout returns the layout to assume for dumps whose ids are not addresses.
func (d *dump) usualLayout() Layout {
	switch {
	case d.idSize == 4:
		return compact
	case d.version == "1.0.1":
		return wide
	default:
		return compressed
	}
}

// inferLayout picks the layout that best explains the distances between objects.
// In a compacted heap the smallest distance after an instance is its size, and
// in any heap it cannot be less.
func (d *dump) inferLayout(index *index, ancestorsFirst []*class) (best Layout, ok bool) {
	const overlapPenalty, largestAlignment = 4, 256
	alignment := d.measureGaps(index)
	if alignment < 8 {
		return Layout{}, false
	}
	bestScore := 0
	for _, layout := range hotSpotLayouts[d.idSize] {
		layout.Alignment = int(min(alignment, largestAlignment))
		score := 0
		for i, size := range layout.instanceSizes(ancestorsFirst) {
			switch c := d.classes[i]; {
			case c.smallestGap == 0 || c.definition == nil || c.isArray() || c.kind() == heapgraph.Scope:
			case uint64(size) == c.smallestGap:
				score++
			case uint64(size) > c.smallestGap:
				score -= overlapPenalty
			}
		}
		if score > bestScore {
			best, bestScore = layout, score
		}
	}
	return best, bestScore > 0
}

// measureGaps sets each class's smallest gap, and returns the alignment of all ids.
func (d *dump) measureGaps(index *index) (alignment uint64) {
	var anyID, previousID uint64
	var previous *class
	for id, n := range index.all() {
		if gap := id - previousID; previous != nil && gap > 0 && (previous.smallestGap == 0 || gap < previous.smallestGap) {
			previous.smallestGap = gap
		}
		previous, previousID = d.classOf(n), id
		anyID |= id
	}
	return anyID & -anyID
}
