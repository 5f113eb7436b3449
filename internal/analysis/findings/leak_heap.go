package findings

import (
	"cmp"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// collectedHeap is the history of memory that only a collection frees. Its series are listed
// from the most reliable to the least.
type collectedHeap struct {
	// live is what each full collection left, and left what each of any kind did.
	live, left series
	// used is the objects, garbage included. If only the pages are known, isOpaque is true and it is those.
	used     series
	isOpaque bool

	// The last dump's time, and its reading.
	time float64
	last heapReading
}

// heapReading is what one dump says of a collected heap.
type heapReading struct {
	// old leaves out the young objects.
	used, old int64
	hasParts  bool
	// size is that of the heap as a whole. With isPages it includes the free room.
	size                          model.Amount
	isPages                       bool
	live, left, allocated, cycles model.Amount
}

// readHeaps returns a reading of each collected heap, by its path.
func (d declared) readHeaps(nodes []model.Node) (readings map[string]*heapReading) {
	for i := range nodes {
		node := &nodes[i]
		if !d.mayHoldGarbage(node.Path) || node.View {
			continue
		}
		path := d.Of(node.Path).ObjectsPath()
		if readings == nil {
			readings = map[string]*heapReading{}
		}
		r := cmp.Or(readings[path], &heapReading{})
		readings[path] = r
		if node.Path == path {
			r.size, r.isPages = node.Size, d.RoleOf(path) == model.RolePages
			r.readEntries(node.Entries)
		} else if bytes, known := node.Size.Get(); known && d.RoleOf(node.Path) != model.RoleFree {
			r.used, r.hasParts = r.used+bytes, true
			if d.holdsLiveData(node.Path) {
				r.old += bytes
			}
		}
	}
	return readings
}

func (r *heapReading) readEntries(entries []model.Entry) {
	for _, entry := range entries {
		switch entry.Name {
		case model.LiveAfterGCEntry:
			r.live = model.Known(entry.Number)
		case model.SizeAfterGCEntry:
			r.left = model.Known(entry.Number)
		case model.TotalAllocatedEntry:
			r.allocated = model.Known(entry.Number)
		case model.CyclesEntry:
			r.cycles = model.Known(entry.Number)
		}
	}
}

// add takes a reading. since says which collections have ended since the dump before.
func (c *collectedHeap) add(time float64, r *heapReading, log *collections, since collected) {
	if !r.hasParts {
		r.used, r.old = r.size.OrZero(), r.size.OrZero()
	}
	// A dump in which an agent did not answer has only the pages.
	isOpaque := !r.hasParts && r.isPages
	if !r.hasParts && !r.size.IsKnown() || isOpaque && !c.isOpaque && len(c.used.points) > 0 {
		return
	}
	if c.isOpaque != isOpaque {
		*c = collectedHeap{isOpaque: isOpaque}
	}
	c.used.add(time, r.used)
	if r.cycles.IsKnown() {
		// Such a runtime has only full collections, and a request may not have led to one.
		since = collected{}
		if c.last.cycles.IsKnown() && r.cycles.OrZero() > c.last.cycles.OrZero() {
			since.full, r.live = true, r.live.Or(c.estimateLeft(time, r, log))
		}
	}
	left := r.left.Or(model.Known(r.old)).OrZero()
	if since.any || r.left.IsKnown() && r.left != c.last.left {
		c.left.add(time, left)
	}
	isNew := r.live != c.last.live && len(c.used.points) > 1 || since.full && r.cycles.IsKnown() || since.requested
	switch live, isExact := r.live.Get(); {
	case isExact && isNew:
		c.live.add(time, live)
		c.live.isExact = true
	case !isExact && since.full:
		c.live.add(time, left)
	}
	c.time, c.last = time, *r
}

// estimateLeft returns what the last collection left, assuming an even pace of allocation between two dumps.
func (c *collectedHeap) estimateLeft(time float64, r *heapReading, log *collections) model.Amount {
	at := lastUpTo(log.full, time)
	if at <= c.time {
		at = time
		log.addUntimed(at)
	}
	allocated := float64(r.allocated.OrZero() - c.last.allocated.OrZero())
	return r.size.Plus(model.Known(-int64(allocated * (time - at) / (time - c.time))))
}

// livePoints returns what was alive in a heap. Of readings that lie close together it keeps the lowest.
func (h *history) livePoints(c *collectedHeap) (points []growth.Point) {
	// Readings are close within one part in closePart of the recording, and within closeSeconds.
	const closePart, closeSeconds = 50, 0.6
	all := c.live.points
	if !c.live.isExact {
		all = h.withoutGarbage(all)
	}
	for _, p := range all {
		if n := len(points); n == 0 || p.Time-points[n-1].Time > min(h.length()/closePart, closeSeconds) {
			points = append(points, p)
		} else if p.Value < points[n-1].Value {
			points[n-1] = p
		}
	}
	return points
}

// climbOfCollected judges what is alive in a heap, from the surest series that is long enough.
func (h *history) climbOfCollected(path string) (growth.Verdict, bool) {
	c, least := h.collected[path], h.leastOf(path)
	if c.isOpaque {
		least = leastUnseenRise
	}
	if live := h.livePoints(c); len(h.judgeable(live)) >= growth.MinPoints {
		verdict, ok := h.climbOf(live, growth.LeastRise(live, least), 1)
		if smooth := growth.Smooth(live); !ok {
			verdict, ok = h.climbOf(smooth, growth.LeastRise(smooth, least), 2)
		}
		return verdict, ok
	}
	if verdict, ok := h.climbOfFew(h.livePoints(c), least); ok {
		return verdict, true
	}
	// Growth that a full collection did not take back is of live objects, if the few
	// readings of those rise too, by one part in leastLivePart of it.
	const leastLivePart = 3
	for _, s := range []*series{&c.left, &c.used} {
		verdict, ok := h.climbOf(s.points, growth.LeastRise(s.points, least), 1)
		if !ok || !h.outlastedCollection(verdict) {
			continue
		}
		live := pointsFrom(c.live.points, verdict.Since)
		if len(live) < 2 || growth.Slope(live) > verdict.Rate/leastLivePart {
			return verdict, true
		}
	}
	return growth.Verdict{}, false
}

// climbOfFew judges a heap that was seldom collected. Its few readings must lie on a line to
// the end, and unless they are five, the footprint must have shown that the growth is steady.
func (h *history) climbOfFew(live []growth.Point, least float64) (growth.Verdict, bool) {
	const fewest, enough = 3, 5
	// The readings count from a part of the recording, and must reach a later one.
	const countFrom, mustReach = 0.125, 0.75
	first, length := h.seen[0].time, h.length()
	live = pointsFrom(live, first+length*countFrom)
	if len(live) < fewest || live[len(live)-1].Time < first+length*mustReach {
		return growth.Verdict{}, false
	}
	verdict := growth.JudgeLine(live, 2*least)
	if len(live) < enough {
		outer, ok := h.climbOf(h.private.points, least, 1)
		verdict.Confidence = outer.Confidence
		return verdict, ok && verdict.Shape == growth.Steady
	}
	return verdict, verdict.Shape == growth.Steady && verdict.Confidence >= growth.LeastConfidence
}

// leastUnseenRise is above what the pages of an idle heap gain while its runtime compiles.
const leastUnseenRise = 8 << 20

// standingOfCollected bounds the growth of what is alive in a heap.
func (h *history) standingOfCollected(path string) standing {
	c, least := h.collected[path], h.leastOf(path)
	live := h.standingOf(path, h.livePoints(c), least)
	if !live.isUnknown && len(h.livePoints(c)) >= 2*growth.MinBoundPoints && !c.isOpaque {
		return live
	}
	// Garbage only adds to these, so if they are level, so is what lives.
	found := h.standingOf(path, c.used.points, least)
	left := h.standingOf(path, c.left.points, least)
	if !left.isUnknown && len(c.left.points) >= 2*growth.MinBoundPoints {
		found = left
	} else if heap := h.Of(path); heap.StaleCounters && found.IsLevel {
		// New objects may pass for free heap until the next collection.
		found = worst(found, h.standingOf(path, h.private.points, least))
		if found.IsLevel {
			found.Rate += h.lowestAfterWarmUp(h.nodes.pointsOf(freePathOf(heap))) / h.length()
		}
	}
	if n := len(c.used.points); c.isOpaque && n > 0 {
		// Its pages are read seldom, and a leak may have filled them all.
		found = best(found, h.standingOf(path, h.private.points, leastUnseenRise))
		if found.IsLevel {
			found.Rate += c.used.points[n-1].Value / h.length()
		}
	}
	found.hasGarbage = true
	few := pointsFrom(h.livePoints(c), h.seen[0].time+h.length()/warmUpPart)
	switch n := len(few); {
	case c.isOpaque:
	case live.rank() == rankLevel:
		return best(live, found)
	case n > 1 && few[n-1].Value-few[0].Value > least && found.IsLevel:
		found.Bound = growth.Bound{Rate: growth.Slope(few)}
	}
	return found
}
