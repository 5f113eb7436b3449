package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// dumpToExplain gives up a tenth of the peak for a browser's or a provider's figures.
func (q Query) dumpToExplain() (int, bool) {
	n, found := q.soundestDump()
	if !found {
		return 0, false
	}
	if other, found := q.toldInsteadOf(n); found && q.Dumps[other].Footprint >= q.Dumps[n].Footprint-q.Dumps[n].Footprint/10 {
		return other, true
	}
	return n, true
}

// LedgerWarnings names the dump that the answer explains, if the ledger of the peak says less.
func (q Query) LedgerWarnings() []string {
	largest, _ := q.Dump()
	explained, found := q.dumpToExplain()
	if !found {
		return nil
	}
	shown, other := &q.Dumps[largest], &q.Dumps[explained]
	if shown.Detail >= other.Detail && (shown.HasNodes || !other.HasNodes) {
		return nil
	}
	return []string{fmt.Sprintf("this is the largest dump, of %s; that of %s at %s is divided further (--at %d)",
		units.Bytes(shown.Footprint), units.Bytes(other.Footprint), units.Time(other.Time), explained)}
}

// toldInsteadOf returns the largest detailed dump with nodes, if the peak's dump n has
// none, and if they say more than what malloc holds.
func (q Query) toldInsteadOf(n int) (int, bool) {
	if q.At != AtPeak || q.Dumps[n].HasNodes {
		return 0, false
	}
	picked := q.pick(func(t *model.Totals) (int64, bool) {
		return t.Footprint, t.HasNodes && t.Detail == model.Detailed && !t.Partial
	})
	if len(picked) == 0 {
		return 0, false
	}
	isTold := func(node model.Node) bool {
		root, _, _ := strings.Cut(node.Path, "/")
		return root != model.CategoryMalloc && root != model.CategoryAnonymous && root != model.TracingRoot
	}
	dump, err := q.Load(picked[0])
	return picked[0], err == nil && slices.ContainsFunc(dump.Processes, func(p model.Process) bool { return slices.ContainsFunc(p.Nodes, isTold) })
}

// soundestDump prefers, for the peak, a settled and detailed dump with nobody
// missing, if it is nearly as large as the largest.
func (q Query) soundestDump() (int, bool) {
	picked := q.pick(withProcesses)
	if len(picked) == 0 || q.Dumps[picked[0]].Footprint == 0 {
		return 0, false
	}
	if q.At != AtPeak {
		return picked[0], true
	}
	largest := q.Dumps[picked[0]].Footprint
	// A peak taken while providers were still answering says little, so look further.
	unasked := q.Dumps[picked[0]].Missing > 0 && !q.Dumps[picked[0]].HasNodes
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
		better := q.pick(func(t *model.Totals) (int64, bool) {
			near := t.Footprint >= largest-largest/30 || unasked && t.HasNodes && t.Footprint >= largest-largest/10
			return t.Footprint, t.Detail == model.Detailed && t.Settled && !t.Partial && near && isGood(t)
		})
		if len(better) > 0 {
			return better[0], true
		}
	}
	return picked[0], true
}
