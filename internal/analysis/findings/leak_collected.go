package findings

import (
	"cmp"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// compiles reports whether the process has a collected heap whose runtime has a just-in-time compiler.
func (h *history) compiles() bool {
	for path := range h.collected {
		if h.Of(path).JIT {
			return true
		}
	}
	return false
}

// collections holds the times, in seconds, at which the garbage collections of a process ended.
type collections struct {
	// full has the full collections, and any has the minor ones too.
	full, any []float64
	// requests are the spans of those that we asked for, and refusal says why some failed.
	requests [][2]float64
	refusal  string
}

// collected says which kinds of collection a stretch of time has.
type collected struct{ any, full, requested bool }

func (c *collections) add(event model.Event) {
	end := (event.Time + event.Duration).Seconds()
	switch {
	case event.Meaning == model.CollectionRefused:
		c.refusal = event.Reason
	case event.Meaning == model.RequestedCollection:
		c.requests = append(c.requests, [2]float64{event.Time.Seconds(), end})
	case event.Kind == model.EventGC:
		c.any = append(c.any, end)
		if event.Meaning == model.FullCollection {
			c.full = append(c.full, end)
		}
	}
}

func (c *collections) sort() {
	slices.Sort(c.full)
	slices.Sort(c.any)
	slices.SortFunc(c.requests, func(a, b [2]float64) int { return cmp.Compare(a[1], b[1]) })
}

// lastRequestUpTo returns the end of the latest request that is not after a moment, or -1.
func (c *collections) lastRequestUpTo(moment float64) float64 {
	if after := sort.Search(len(c.requests), func(i int) bool { return c.requests[i][1] > moment }); after > 0 {
		return c.requests[after-1][1]
	}
	return -1
}

// between says which collections ended in a period. A request counts too, since a runtime
// without an agent may show no other.
func (c *collections) between(from, to float64) collected {
	full := max(lastUpTo(c.full, to), c.lastRequestUpTo(to)) > from
	return collected{any: full || lastUpTo(c.any, to) > from, full: full}
}

// addUntimed notes a full collection that only a counter shows.
func (c *collections) addUntimed(time float64) {
	at, _ := slices.BinarySearch(c.full, time)
	c.full = slices.Insert(c.full, at, time)
}

// lastUpTo returns the latest of some times that is not after a moment, or -1.
func lastUpTo(times []float64, moment float64) float64 {
	if after := sort.Search(len(times), func(i int) bool { return times[i] > moment }); after > 0 {
		return times[after-1]
	}
	return -1
}

// surelyCollectedAfter is the seconds within which any runtime collects. It is used for a heap
// whose size is known, but not its collections.
const surelyCollectedAfter = 10 * 60

// outlastedCollection reports whether a heap's growth is known to be of live objects.
func (h *history) outlastedCollection(verdict growth.Verdict) bool {
	for _, heap := range h.collected {
		if heap.isOpaque && verdict.To-verdict.Since >= surelyCollectedAfter {
			return true
		}
	}
	// A collection in the first part of the growth, one in earlyPart, shows too little.
	const earlyPart = 4
	from, last := verdict.Since+(verdict.To-verdict.Since)/earlyPart, lastUpTo(h.collections.full, verdict.To)
	return last > from || h.compiles() && h.collections.lastRequestUpTo(verdict.To) > from
}

// mayBeHeldByGarbage reports whether growth outside a collected heap may be buffers that dead objects keep.
func (h *history) mayBeHeldByGarbage(verdict growth.Verdict) bool {
	return h.compiles() && !h.outlastedCollection(verdict) || h.mayHoldCycles(verdict.Since, verdict.To)
}

// withoutGarbage keeps the points that directly follow a requested collection, if there are enough.
func (h *history) withoutGarbage(points []growth.Point) []growth.Point {
	settled := slices.DeleteFunc(slices.Clone(points), func(p growth.Point) bool {
		_, found := slices.BinarySearch(h.settled, p.Time)
		return !found
	})
	if len(h.judgeable(settled)) < growth.MinPoints {
		return points
	}
	return settled
}
