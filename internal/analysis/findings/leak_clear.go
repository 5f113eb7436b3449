package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// This file decides when a process is cleared of leaking. It is not enough that nothing grows
// steadily: each part must be seen to be level, with a bound tight enough to mean something.

const (
	// A bound means something up to coarsestBytes a minute, or a part of the process's size. In a
	// recording of several minutes it is coarsestMinutes' worth in all.
	coarsestBytes, coarsestPart = 24 << 20, 0.15
	coarsestMinutes             = 5
	// warmUpPart is the part of a recording, one in so many, that is passed over as warm-up.
	warmUpPart = 5
	// clearingMargin scales the least leak down, so that growth just too small to report does not clear a process.
	clearingMargin = 0.75
	// A recording that leaves a doubt should be longerBy times as long, and at least leastAdvisedLength.
	longerBy, leastAdvisedLength = 3, 2 * time.Minute
)

// standing is the bound on the growth of one part of a process, or the reason why there is none.
type standing struct {
	growth.Bound
	// part is what it is called in a sentence.
	part string
	// isUnknown is true if it was read too seldom.
	isUnknown bool
	// hasGarbage is true if collections would tell more.
	hasGarbage bool
}

// The ranks of a standing, from the best to the worst.
const (
	rankLevel = iota
	rankRising
	rankUnknown
)

func (s *standing) rank() int {
	switch {
	case s.isUnknown:
		return rankUnknown
	case s.IsLevel:
		return rankLevel
	}
	return rankRising
}

func compareStandings(a, b standing) int {
	return cmp.Or(a.rank()-b.rank(), cmp.Compare(a.Rate, b.Rate))
}

func best(standings ...standing) standing { return slices.MinFunc(standings, compareStandings) }

func worst(standings ...standing) standing { return slices.MaxFunc(standings, compareStandings) }

func (h *history) standingOf(part string, points []growth.Point, least float64) standing {
	bound, ok := h.clock.limit(h.judgeable(points), least)
	return standing{Bound: bound, part: part, isUnknown: !ok}
}

func (h *history) length() float64 { return h.seen[len(h.seen)-1].time - h.seen[0].time }

// clear returns the smallest rate that would have been caught, or else why there is no verdict.
func (h *history) clear() (rate float64, doubt string) {
	var parts []standing
	if len(h.private.points) > 0 {
		parts = append(parts, h.standingOutside())
		if !h.fillsFixedSharedMemory() {
			parts = append(parts, h.standingOf("its shared memory", h.shared.points, leastLeakBytes))
		}
	}
	for _, path := range slices.Sorted(maps.Keys(h.collected)) {
		parts = append(parts, h.standingOfCollected(path))
	}
	for _, node := range h.nodes.all {
		// A provider's node lies in memory that is bounded above, unless that is unknown.
		if len(node.points) > 0 && h.isNamed(node.path) && (node.parent == nil || !h.isNamed(node.parent.path)) {
			s := h.standingOf(node.path, node.points, max(h.leastOf(node.path), 2*growth.LargestFall(node.points)))
			if !s.isUnknown && (!s.IsLevel || len(h.private.points) == 0) {
				parts = append(parts, s)
			}
		}
	}
	if len(parts) == 0 {
		return 0, "its memory could not be read"
	}
	found := worst(parts...)
	size := float64(h.seen[len(h.seen)/2].bytes)
	coarsest := max(coarsestBytes, coarsestPart*size) / 60 * min(1, coarsestMinutes*60/h.length())
	if found.IsLevel && found.Rate <= coarsest {
		return found.Rate, ""
	}
	return 0, h.describeDoubt(found)
}

// standingOutside returns the standing of the private memory outside collected heaps.
func (h *history) standingOutside() standing {
	least := max(leastLeakBytes, h.leastOutside()*clearingMargin)
	whole := h.standingOf("its memory", h.private.points, least)
	live := h.standingOf(model.MallocLive, h.withoutGarbage(h.nodes.pointsOf(model.MallocLive)), least)
	found := whole
	if len(h.collected) > 0 {
		found = best(whole, h.standingOf("its memory outside the heap", h.withoutGarbage(h.native.points), least))
	}
	// A leak first fills the memory that an allocator has free.
	if room := h.lowestAfterWarmUp(h.nodes.pointsOf(model.MallocFree)); found.IsLevel && room > least {
		found.Rate += room / h.length()
		if live.rank() == rankRising {
			found = live
		}
	}
	if inUse := h.withoutGarbage(h.inUse.points); len(inUse) >= growth.MinPoints && !found.IsLevel {
		found = best(found, h.standingOf("its memory in use", inUse, least))
	}
	pools := h.standingOf("what its small objects take", h.cycles.smallObjects.points, least)
	if pools.rank() == rankRising && found.IsLevel {
		found = pools
	}
	last := h.seen[len(h.seen)-1].time
	found.hasGarbage = h.mayHoldCycles(last-h.length()*(warmUpPart-1)/warmUpPart, last) ||
		len(h.collected) > 0 && len(h.settled) < growth.MinPoints
	return found
}

func (h *history) lowestAfterWarmUp(points []growth.Point) float64 {
	points = points[len(points)/warmUpPart:]
	if len(points) == 0 {
		return 0
	}
	return slices.MinFunc(points, func(a, b growth.Point) int { return cmp.Compare(a.Value, b.Value) }).Value
}

// describeDoubt says why there is no verdict, and ends with the one thing that would settle it.
func (h *history) describeDoubt(s standing) string {
	rate := describeRate(s.Rate, max(h.length(), 60))
	longer := "record for " +
		roughTime(max(leastAdvisedLength, duration(longerBy*h.length()))) + ", under a steady load"
	switch {
	case s.hasGarbage && h.collections.refusal != "":
		longer = "no collection could be forced, since " + h.collections.refusal
	case s.hasGarbage && len(h.collections.requests) == 0:
		longer = "`memcensus run --no-leaks` forces the collections that tell"
	}
	switch {
	case s.isUnknown && s.hasGarbage:
		return fmt.Sprintf("too few full collections were seen to tell what is alive in %s; %s", s.part, longer)
	case s.isUnknown:
		return fmt.Sprintf("%s was read too seldom; %s", s.part, longer)
	case s.IsLevel && s.hasGarbage:
		return fmt.Sprintf("garbage could hide a leak of up to %s in %s; %s", rate, s.part, longer)
	case s.IsLevel:
		return fmt.Sprintf("a leak of up to %s would not have shown in %s; %s", rate, s.part, longer)
	case s.hasGarbage && (!h.clock.hasSlowed() || len(h.collections.requests) == 0 || h.collections.refusal != ""):
		return fmt.Sprintf("%s grows by about %s, which may be garbage; %s", s.part, rate, longer)
	case h.clock.hasSlowed():
		return fmt.Sprintf("%s grew until the process slowed down at %s, which clears nothing; %s",
			s.part, units.Time(duration(h.clock.slowsAt)), longer)
	}
	return fmt.Sprintf("%s still grows by about %s, but not steadily; %s", s.part, rate, longer)
}
