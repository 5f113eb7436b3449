package explain

import (
	"cmp"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Content describes something that only some dumps hold, such as mappings or stacks.
type Content struct {
	// In reports whether a dump holds it.
	In func(*model.Totals) bool
	// Size ranks the dumps for AtPeak. If it is nil, AtPeak means the dump that stands for the footprint's peak.
	Size func(*model.Totals) int64
}

// The kinds of content.
var (
	WithProcesses = Content{In: func(t *model.Totals) bool { return t.Processes > 0 }}
	WithMaps      = Content{In: func(t *model.Totals) bool { return t.HasMaps }}
	WithNodes     = Content{In: func(t *model.Totals) bool { return t.HasNodes }}
	WithStacks    = sizedBy(func(t *model.Totals) model.Amount { return t.LiveHeap })
	WithDevices   = sizedBy(func(t *model.Totals) model.Amount { return t.Device })
	WithFinals    = Unranked(func(t *model.Totals) bool { return t.HasFinals })
	WithWebPage   = Content{
		func(t *model.Totals) bool { return t.HasWebPage },
		func(t *model.Totals) int64 { return t.Footprint },
	}
)

func sizedBy(size func(*model.Totals) model.Amount) Content {
	return Content{
		func(t *model.Totals) bool { return size(t).IsKnown() },
		func(t *model.Totals) int64 { return size(t).OrZero() },
	}
}

// Unranked returns a content whose dumps all count as equally large.
func Unranked(in func(*model.Totals) bool) Content {
	return Content{in, func(*model.Totals) int64 { return 0 }}
}

// Has reports whether any dump holds a content.
func (q Query) Has(content Content) bool { return q.DumpsWhere(content.In) != nil }

// nearest returns the one of some dumps that is closest to a time.
func (q Query) nearest(numbers []int, moment time.Duration) int {
	return slices.MinFunc(numbers, func(a, b int) int {
		return cmp.Compare((q.Dumps[a].Time - moment).Abs(), (q.Dumps[b].Time - moment).Abs())
	})
}

// Pick returns the numbers of the dumps that At names among those that hold a content.
// A dump that is named by its number is picked whatever it holds.
func (q Query) Pick(content Content) []int {
	if n, isNumber := q.At.Number(); isNumber {
		if n >= len(q.Dumps) {
			return nil
		}
		return []int{n}
	}
	holding := q.DumpsWhere(content.In)
	switch moment, isMoment := q.moment(); {
	case len(holding) == 0 || q.At == AtAll:
		return holding
	case isMoment:
		return []int{q.nearest(holding, moment)}
	case q.At == AtFirst:
		return holding[:1]
	case q.At == AtLast:
		return holding[len(holding)-1:]
	case content.Size == nil:
		return []int{q.peakAmong(content.In)}
	}
	return []int{slices.MaxFunc(holding, func(i, j int) int {
		a, b := &q.Dumps[i], &q.Dumps[j]
		return cmp.Or(cmp.Compare(content.Size(a), content.Size(b)), cmp.Compare(a.Detail, b.Detail))
	})}
}

// PickOne returns the first dump that Pick gives for the first content for which it gives any.
func (q Query) PickOne(contents ...Content) (n int, found bool) {
	for _, content := range contents {
		if picked := q.Pick(content); len(picked) > 0 {
			return picked[0], true
		}
	}
	return 0, false
}

// Dump returns the number of the first dump that At picks among those with processes. It is
// for the ends of a period, so for AtPeak it is the largest, torn or not.
func (q Query) Dump() (int, bool) {
	if q.At == AtPeak {
		return q.largest(WithProcesses.In)
	}
	return q.PickOne(WithProcesses)
}

// dumpToExplain returns the dump that At picks, if it has a footprint to break down.
func (q Query) dumpToExplain() (int, bool) {
	n, found := q.PickOne(WithProcesses)
	return n, found && q.Dumps[n].Footprint != 0
}

// Opening returns the dump to show first: the one that stands for the peak, or else any with content.
func (q Query) Opening() (n int, found bool) {
	q.At = AtPeak
	if n, found := q.dumpToExplain(); found {
		return n, true
	}
	if n, found := q.PickOne(WithNodes, WithStacks, WithProcesses); found {
		return n, true
	}
	return len(q.Dumps) - 1, len(q.Dumps) > 0
}
