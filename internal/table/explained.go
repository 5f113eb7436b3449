package table

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// dumpToExplain returns the dump that the answer breaks down.
func (q Query) dumpToExplain() (int, bool) {
	picked := q.pick(withProcesses)
	if len(picked) == 0 || q.Dumps[picked[0]].Footprint == 0 {
		return 0, false
	}
	return picked[0], true
}

// choices holds a peakChoice for each recording that is in use, since making one loads dumps.
var choices sync.Map

// peakChoice is the dump that stands for the peak, and the one that it was preferred to.
type peakChoice struct {
	explained, largest int
	// isTorn is true if the dump itself shows what is wrong with the largest, and the index does not.
	isTorn bool
	dumps  int // how many there were to choose from
}

// choosePeak is for a recording in which some dump has processes.
func (q Query) choosePeak() peakChoice {
	key := weak.Make(q.Recording)
	if known, found := choices.Load(key); !found {
		runtime.AddCleanup(q.Recording, func(key weak.Pointer[model.Recording]) { choices.Delete(key) }, key)
	} else if c := known.(peakChoice); c.dumps == len(q.Dumps) {
		return c
	}
	q.At = AtPeak
	c := peakChoice{dumps: len(q.Dumps)}
	c.largest, _ = q.largest(hasProcesses)
	n := q.soundest(c.largest, hasProcesses)
	// A browser's or a provider's figures are worth a tenth of the peak.
	if other, found := q.toldInsteadOf(n); found && q.Dumps[other].Footprint >= q.Dumps[n].Footprint-q.Dumps[n].Footprint/10 {
		n = other
	}
	most := q.Dumps[c.largest].Footprint
	c.explained = q.WholeInsteadOf(n, func(other int) (int64, bool) {
		return q.Dumps[other].Footprint, q.Dumps[other].Footprint >= most-most/tornShortfall
	})
	c.isTorn = c.explained != n && n == c.largest
	choices.Store(key, c)
	return c
}

// peakAmong returns the dump that stands for the peak among those that hold a table. There must be one.
func (q Query) peakAmong(holds func(*model.Totals) bool) int {
	if slices.ContainsFunc(q.Dumps, func(t model.Totals) bool { return hasProcesses(&t) }) {
		if n := q.choosePeak().explained; holds(&q.Dumps[n]) {
			return n
		}
	}
	largest, _ := q.largest(holds)
	return q.soundest(largest, holds)
}

func hasProcesses(t *model.Totals) bool { return t.Processes > 0 }

// largest takes a partial dump only if no other holds what is wanted, and of equals the most detailed.
func (q Query) largest(holds func(*model.Totals) bool) (best int, found bool) {
	for n := range q.Dumps {
		switch t, other := &q.Dumps[n], &q.Dumps[best]; {
		case !holds(t), found && t.Partial && !other.Partial:
		case !found, other.Partial && !t.Partial, t.Footprint > other.Footprint, t.Footprint == other.Footprint && t.Detail > other.Detail:
			best, found = n, true
		}
	}
	return best, found
}

// soundest prefers to dump n a settled and detailed one with nobody missing, if it is nearly as large.
func (q Query) soundest(n int, holds func(*model.Totals) bool) int {
	own := &q.Dumps[n]
	if own.Footprint == 0 {
		return n
	}
	// A peak taken while providers were still answering says little, so look further.
	unasked := own.Missing > 0 && !own.HasNodes
	for _, isGood := range []func(*model.Totals) bool{
		// Only these are not rationed.
		func(t *model.Totals) bool {
			return t.Missing == 0 && (t.Trigger == model.Explicit || t.Trigger == model.AtExit) && t.HasNodes
		},
		func(t *model.Totals) bool { return t.Missing == 0 && t.HasNodes },
		func(t *model.Totals) bool { return t.Missing == 0 },
		func(t *model.Totals) bool { return t.HasNodes },
		func(*model.Totals) bool { return true },
	} {
		better, found := q.largest(func(t *model.Totals) bool {
			shortfall := own.Footprint - t.Footprint
			near := shortfall <= own.Footprint/slightShortfall || unasked && t.HasNodes && shortfall <= own.Footprint/10
			return holds(t) && t.Detail == model.Detailed && t.Settled && !t.Partial && near && isGood(t)
		})
		if found {
			return better
		}
	}
	return n
}

// toldInsteadOf returns the largest detailed dump with nodes, if the peak's dump n has
// none, and if they say more than what malloc holds.
func (q Query) toldInsteadOf(n int) (int, bool) {
	if q.At != AtPeak || q.Dumps[n].HasNodes {
		return 0, false
	}
	other, found := q.largest(func(t *model.Totals) bool { return t.HasNodes && t.Detail == model.Detailed && !t.Partial })
	if !found {
		return 0, false
	}
	dump, err := q.Load(other)
	return other, err == nil && slices.ContainsFunc(dump.Processes, func(p model.ProcessSample) bool {
		return slices.ContainsFunc(p.Nodes, func(node model.Node) bool { return isTold(node.Path) })
	})
}

// isTold is false for the nodes that memcensus makes up itself, in only some of the dumps.
func isTold(path string) bool {
	root, _, _ := strings.Cut(path, "/")
	return root != model.CategoryMalloc && root != model.CategoryAnonymous && root != model.TracingRoot
}

// whyNotLargest says that dump n stands in for a dump that is larger by more than a percent. It is empty if it does not.
func (q Query) whyNotLargest(n int) string {
	if n < 0 || n >= len(q.Dumps) || q.Dumps[n].Processes == 0 {
		return ""
	}
	c := q.choosePeak()
	shown, largest := &q.Dumps[c.explained], &q.Dumps[c.largest]
	if n != c.explained || shown.Footprint >= largest.Footprint-largest.Footprint/100 {
		return ""
	}
	flaw := "explains less"
	switch {
	case !largest.Settled:
		flaw = "was taken while processes started, ended or shrank"
	case largest.Missing > 0:
		flaw = "lacks the figures of some processes"
	case c.isTorn:
		flaw = "was taken while processes were ending or changing, and their own figures do not fit it"
	case largest.Detail < shown.Detail:
		flaw = "is less detailed"
	}
	return fmt.Sprintf("dump %d, of %s at %s, stands for the peak; the largest, of %s at %s (--at %d), %s",
		n, units.Bytes(shown.Footprint), units.Time(shown.Time), units.Bytes(largest.Footprint), units.Time(largest.Time), c.largest, flaw)
}

// sayWhyNotLargest is for the answer and the viewer.
func (a *Answer) sayWhyNotLargest() {
	if why := a.whyNotLargest(a.Number); why != "" {
		a.Context = append(a.Context, strings.ToUpper(why[:1])+why[1:]+".")
	}
}

// PeakWarnings names the largest dump, if the table with a name shows another for the peak.
func (q Query) PeakWarnings(name string) []string {
	weigh := map[string]weigh{
		"processes": withProcesses, "ledger": withProcesses, "shared": withProcesses, "cgroup": withProcesses,
		"nodes": withNodes, "owners": withNodes, "maps": withMaps,
	}[name]
	if weigh == nil || q.At != AtPeak {
		return nil
	}
	for _, n := range q.pick(weigh) {
		if why := q.whyNotLargest(n); why != "" {
			return []string{why}
		}
	}
	return nil
}
