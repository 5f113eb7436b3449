package explain

import (
	"fmt"
	"runtime"
	"slices"
	"sync"
	"weak"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// A dump that explains more may stand in for the largest one. These divisors say by what part of
// the largest it may fall short.
const (
	// slightShortfall is for a dump that is more detailed, settled or complete.
	slightShortfall = 30
	// nodesShortfall is for a dump that has providers' nodes, where the largest has none.
	nodesShortfall = 10
	// tornShortfall is for a whole dump, where the largest is torn.
	tornShortfall = 5
	// negligibleShortfall is a difference that is not worth mentioning.
	negligibleShortfall = 100
)

// isWithin reports whether size falls short of target by no more than target/divisor.
func isWithin(size, target, divisor int64) bool { return size >= target-target/divisor }

// IsNearly reports whether size falls short of target by too little to mention, or not at all.
func IsNearly(size, target int64) bool { return isWithin(size, target, negligibleShortfall) }

// choices caches a peakChoice for each recording that is in use, since making one loads dumps.
var choices sync.Map

// peakChoice is the dump that stands for the peak, and the largest one, which it was preferred to.
type peakChoice struct {
	explained, largest int
	// isTorn is true if only the content of the largest shows what is wrong with it, and the index does not.
	isTorn bool
	dumps  int // how many there were to choose from
}

// choosePeak chooses the dump that stands for the peak. Some dump must have processes.
func (q Query) choosePeak() peakChoice {
	key := weak.Make(q.Recording)
	if known, found := choices.Load(key); !found {
		runtime.AddCleanup(q.Recording, func(key weak.Pointer[model.Recording]) { choices.Delete(key) }, key)
	} else if c := known.(peakChoice); c.dumps == len(q.Dumps) {
		return c
	}
	q.At = AtPeak
	c := peakChoice{dumps: len(q.Dumps)}
	c.largest, _ = q.largest(WithProcesses.In)
	n := q.soundest(c.largest, WithProcesses.In)
	other, found := q.ProvidersInsteadOf(n)
	if found && isWithin(q.Dumps[other].Footprint, q.Dumps[n].Footprint, nodesShortfall) {
		n = other
	}
	c.explained = q.WholeInsteadOf(n, func(other int) (int64, bool) {
		size := q.Dumps[other].Footprint
		return size, isWithin(size, q.Dumps[c.largest].Footprint, tornShortfall)
	})
	c.isTorn = c.explained != n && n == c.largest
	choices.Store(key, c)
	return c
}

// peakAmong returns the dump that stands for the peak among those that holds accepts. There must be one.
func (q Query) peakAmong(holds func(*model.Totals) bool) int {
	if q.Has(WithProcesses) {
		if n := q.choosePeak().explained; holds(&q.Dumps[n]) {
			return n
		}
	}
	largest, _ := q.largest(holds)
	return q.soundest(largest, holds)
}

// largest returns the dump with the largest footprint among those that holds accepts, and of equals
// the most detailed. It takes a partial dump only if there is no other.
func (q Query) largest(holds func(*model.Totals) bool) (best int, found bool) {
	for n := range q.Dumps {
		switch t, other := &q.Dumps[n], &q.Dumps[best]; {
		case !holds(t), found && t.Partial && !other.Partial:
		case !found, other.Partial && !t.Partial, t.Footprint > other.Footprint,
			t.Footprint == other.Footprint && t.Detail > other.Detail:
			best, found = n, true
		}
	}
	return best, found
}

// soundest returns a settled and detailed dump that is nearly as large as dump n, or else n.
// It prefers one that lacks no process and has nodes.
func (q Query) soundest(n int, holds func(*model.Totals) bool) int {
	own := &q.Dumps[n]
	if own.Footprint == 0 {
		return n
	}
	// A peak taken while providers were still answering says little, so look further.
	unanswered := own.Missing > 0 && !own.HasNodes
	for _, isGood := range []func(*model.Totals) bool{
		// Only in these dumps does no source skip work to keep its CPU budget.
		func(t *model.Totals) bool {
			return t.Missing == 0 && (t.Trigger == model.Explicit || t.Trigger == model.AtExit) && t.HasNodes
		},
		func(t *model.Totals) bool { return t.Missing == 0 && t.HasNodes },
		func(t *model.Totals) bool { return t.Missing == 0 },
		func(t *model.Totals) bool { return t.HasNodes },
		func(*model.Totals) bool { return true },
	} {
		better, found := q.largest(func(t *model.Totals) bool {
			isNear := isWithin(t.Footprint, own.Footprint, slightShortfall) ||
				unanswered && t.HasNodes && isWithin(t.Footprint, own.Footprint, nodesShortfall)
			return holds(t) && t.Detail == model.Detailed && t.Settled && !t.Partial && isNear && isGood(t)
		})
		if found {
			return better
		}
	}
	return n
}

// ProvidersInsteadOf returns the largest detailed dump with nodes, if the peak's dump n has none,
// and if some of those nodes are the programs' own.
func (q Query) ProvidersInsteadOf(n int) (int, bool) {
	if q.At != AtPeak || q.Dumps[n].HasNodes {
		return 0, false
	}
	other, found := q.largest(func(t *model.Totals) bool {
		return t.HasNodes && t.Detail == model.Detailed && !t.Partial
	})
	if !found {
		return 0, false
	}
	dump, err := q.Load(other)
	return other, err == nil && slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool {
		return slices.ContainsFunc(p.Nodes, func(node model.Node) bool { return isProgramsOwn(node.Path) })
	})
}

// isProgramsOwn is false for the nodes that memcensus derives itself, in only some of the dumps.
func isProgramsOwn(path string) bool {
	root := model.RootOf(path)
	return root != model.CategoryMalloc && root != model.CategoryAnonymous && root != model.TracingRoot
}

// WhyNotLargest says why dump n stands for the peak although another is notably larger.
// It is empty if that is not so.
func (q Query) WhyNotLargest(n int) string {
	if n < 0 || n >= len(q.Dumps) || q.Dumps[n].Processes == 0 {
		return ""
	}
	c := q.choosePeak()
	shown, largest := &q.Dumps[c.explained], &q.Dumps[c.largest]
	if n != c.explained || IsNearly(shown.Footprint, largest.Footprint) {
		return ""
	}
	flaw := "explains less"
	switch {
	case !largest.Settled:
		flaw = "was taken while processes started, ended or shrank"
	case largest.Missing > 0:
		flaw = "lacks the counters of some processes"
	case c.isTorn:
		flaw = "was taken while processes were ending or changing, and the sizes that they report do not fit it"
	case largest.Detail < shown.Detail:
		flaw = "is less detailed"
	}
	return fmt.Sprintf("dump %d, of %s at %s, stands for the peak; the largest, of %s at %s (--at %d), %s",
		n, units.Bytes(shown.Footprint), units.Time(shown.Time),
		units.Bytes(largest.Footprint), units.Time(largest.Time), c.largest, flaw)
}
