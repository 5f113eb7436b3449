package findings

import (
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
)

// cycleHistory is the counters of a cycle collector over time.
type cycleHistory struct {
	// path is that of its node. It is empty if the process has no such collector.
	path string
	// count is that of its full collections, at the last dump that gave one.
	count                     model.Amount
	uncollected, smallObjects series
	// censuses are its objects by type, in the dumps that counted them anew.
	censuses []typeCensus
}

func (c *cycleHistory) isThere() bool { return c.path != "" }

// add reports whether a full collection has ended since the last dump.
func (c *cycleHistory) add(time float64, node *model.Node) (hasCollected bool) {
	c.path = node.Path
	for _, entry := range node.Entries {
		switch entry.Name {
		case model.CyclesEntry:
			hasCollected = c.count.IsKnown() && entry.Number > c.count.OrZero()
			c.count = model.Known(entry.Number)
		case model.UncollectedEntry:
			c.uncollected.add(time, entry.Number)
		case model.SmallObjectsEntry:
			c.smallObjects.add(time, entry.Number)
		}
	}
	return hasCollected
}

// mayHoldCycles is true unless growth over a period went on across full collections, or came with
// no object that can form a cycle. One collection is not enough, since freed memory stays resident.
func (h *history) mayHoldCycles(from, to float64) bool {
	// Two collections must lie one part in apartPart of the period apart, and fewObjects are no garbage.
	const apartPart, fewObjects = 5, 8
	if !h.cycles.isThere() {
		return false
	}
	last := lastUpTo(h.collections.full, to)
	if before := lastUpTo(h.collections.full, last-(to-from)/apartPart); last > (from+to)/2 && before > from {
		return false
	}
	counts := growth.Between(h.cycles.uncollected.points, from, to)
	return len(counts) < 2 ||
		slices.ContainsFunc(counts, func(p growth.Point) bool { return p.Value > counts[0].Value+fewObjects })
}
