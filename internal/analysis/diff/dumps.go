package diff

import (
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
)

// A dump of another detail can stand in for the one that was asked for if their footprints differ by no more than
// what neighbourDifference divides it into, and if it is at most neighbourIntervals away.
const neighbourDifference, neighbourIntervals = 50, 2

// leavingWithin is how soon after a dump a program must end for the dump to count as part of its exit.
const leavingWithin = time.Second / 2

// pickDumps returns the dump of each side, and makes them of one detail where a
// neighbour allows it: a light dump names far fewer rows than a detailed one.
func (c Comparison) pickDumps(content explain.Content) (numbers [2]model.Amount) {
	holds := content.In
	content.In = func(t *model.Totals) bool { return holds(t) && !t.Partial }
	var picked [2]int
	for _, side := range Sides {
		if n, found := pickToCompare(c.side(side), content); found {
			picked[side], numbers[side] = n, model.Known(int64(n))
		}
	}
	if !numbers[Before].IsKnown() || !numbers[After].IsKnown() {
		return numbers
	}
	detail := func(side Side) model.Detail { return c.side(side).Dumps[picked[side]].Detail }
	if detail(Before) == detail(After) {
		return numbers
	}
	lighterFirst := Sides
	if detail(Before) > detail(After) {
		lighterFirst = [2]Side{After, Before}
	}
	for _, side := range lighterFirst {
		if n, found := neighbour(c.side(side), picked[side], detail(1-side), content); found {
			numbers[side] = model.Known(int64(n))
			break
		}
	}
	return numbers
}

// pickToCompare returns the dump that a query picks, if it holds a content.
func pickToCompare(q explain.Query, content explain.Content) (int, bool) {
	n, found := q.PickOne(content)
	if found && q.At == explain.AtLast && caughtLeaving(q.Dumps, n) && content.In(&q.Dumps[n-1]) {
		return n - 1, true
	}
	return n, found && content.In(&q.Dumps[n])
}

// caughtLeaving reports whether dump n is of a program that had freed most of its memory, and
// ended a moment later. Such a dump says nothing of how the program grew.
func caughtLeaving(dumps []model.Totals, n int) bool {
	if n == 0 || n+1 == len(dumps) {
		return false
	}
	own, next := &dumps[n], &dumps[n+1]
	return own.Trigger != model.Explicit && own.Footprint < dumps[n-1].Footprint/2 &&
		next.Processes == 0 && next.Time-own.Time < leavingWithin
}

// neighbour finds a dump of some detail that can stand in for dump n: close in
// time and in footprint. A dump that was asked for by its number has none.
func neighbour(q explain.Query, n int, detail model.Detail, content explain.Content) (int, bool) {
	if _, isNumber := q.At.Number(); isNumber {
		return 0, false
	}
	own := &q.Dumps[n]
	return q.PickOne(explain.Unranked(func(t *model.Totals) bool {
		return content.In(t) && t.Detail == detail &&
			magnitude(t.Footprint-own.Footprint) <= own.Footprint/neighbourDifference &&
			(t.Time-own.Time).Abs() <= neighbourIntervals*q.Info.DumpInterval
	}))
}

// pickStackDumps returns the dump of each side that has its profiles, running or final.
func (c Comparison) pickStackDumps() (numbers [2]model.Amount) {
	for _, side := range Sides {
		q := c.side(side)
		picked := q.PickStacks()
		if len(picked) == 0 {
			picked = q.Pick(explain.WithFinals)
		}
		if len(picked) > 0 && (q.Dumps[picked[0]].LiveHeap.IsKnown() || q.Dumps[picked[0]].HasFinals) {
			numbers[side] = model.Known(int64(picked[0]))
		}
	}
	return numbers
}

// detail returns that of one side's dump.
func (c *Changes) detail(side Side) model.Detail {
	return c.asked.side(side).Dumps[c.dump(side)].Detail
}
