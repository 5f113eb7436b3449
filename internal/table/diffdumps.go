package table

import (
	"strconv"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// pickDumps returns the dump of each side, and makes them of one detail where a
// neighbour allows it: a light dump names far fewer rows than a detailed one.
func (d Diff) pickDumps(weigh weigh) (numbers [2]model.Amount) {
	whole := func(t *model.Totals) (int64, bool) {
		weight, holds := weigh(t)
		return weight, holds && !t.Partial
	}
	var picked [2]int
	for _, side := range diff.Sides {
		n, found := d.side(side).pickToCompare(whole)
		picked[side] = n
		if found {
			numbers[side] = model.Known(int64(n))
		}
	}
	if !numbers[diff.Before].IsKnown() || !numbers[diff.After].IsKnown() {
		return numbers
	}
	lighter, deeper := diff.Before, diff.After
	detail := func(side diff.Side) model.Detail { return d.side(side).Dumps[picked[side]].Detail }
	if detail(lighter) == detail(deeper) {
		return numbers
	} else if detail(lighter) > detail(deeper) {
		lighter, deeper = deeper, lighter
	}
	for _, move := range [][2]diff.Side{{lighter, deeper}, {deeper, lighter}} {
		if n, found := d.side(move[0]).neighbour(picked[move[0]], detail(move[1]), whole); found {
			numbers[move[0]] = model.Known(int64(n))
			break
		}
	}
	return numbers
}

func (q Query) pickToCompare(weigh weigh) (int, bool) {
	picked := q.pick(weigh)
	if len(picked) == 0 {
		return 0, false
	}
	if n := picked[0]; q.At == AtLast && q.caughtLeaving(n) {
		picked = []int{n - 1, n}
	}
	for _, n := range picked {
		if _, holds := weigh(&q.Dumps[n]); holds {
			return n, true
		}
	}
	return 0, false
}

// caughtLeaving is true for a dump of a program that had freed most of its memory, and
// ended a moment later. It says nothing of how the program grew.
func (q Query) caughtLeaving(n int) bool {
	if n == 0 || n+1 == len(q.Dumps) {
		return false
	}
	own, next := &q.Dumps[n], &q.Dumps[n+1]
	return own.Trigger != model.Explicit && own.Footprint < q.Dumps[n-1].Footprint/2 && next.Processes == 0 && next.Time-own.Time < time.Second/2
}

// neighbour finds a dump of some detail that can stand in for dump n: close in
// time and in footprint. A dump that was asked for by its number has none.
func (q Query) neighbour(n int, detail model.Detail, weigh weigh) (int, bool) {
	if _, err := strconv.Atoi(string(q.At)); err == nil {
		return 0, false
	}
	own := q.Dumps[n]
	picked := q.pick(func(t *model.Totals) (int64, bool) {
		_, holds := weigh(t)
		apart := t.Footprint - own.Footprint
		return 0, holds && t.Detail == detail && max(apart, -apart) <= own.Footprint/50 && (t.Time-own.Time).Abs() <= 2*q.Info.DumpInterval
	})
	if len(picked) == 0 {
		return 0, false
	}
	return picked[0], true
}

func (d Diff) pickStackDumps() (numbers [2]model.Amount) {
	for _, side := range diff.Sides {
		q := d.side(side)
		picked := q.pickStacks()
		if len(picked) == 0 {
			picked = q.pick(func(t *model.Totals) (int64, bool) { return 0, t.HasFinals })
		}
		if len(picked) > 0 && (q.Dumps[picked[0]].LiveHeap.IsKnown() || q.Dumps[picked[0]].HasFinals) {
			numbers[side] = model.Known(int64(picked[0]))
		}
	}
	return numbers
}

// details returns those of the two dumps.
func (c *Changes) details(d Diff) (details [2]model.Detail) {
	for _, side := range diff.Sides {
		details[side] = d.side(side).Dumps[c.Dumps[side].OrZero()].Detail
	}
	return details
}
