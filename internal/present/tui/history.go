package tui

import (
	"maps"

	"github.com/memcensus/memcensus/internal/model"
)

// chartPoints is as many dumps as a wide terminal's chart shows.
const chartPoints = 240

// trail is the history of one item's footprint.
type trail struct {
	recent []int64
	peak   int64
	// baseline is unknown for a ledger's row that was not measured then.
	baseline model.Amount
}

// history remembers the items that still exist.
type history struct {
	trails      map[string]*trail
	hasBaseline bool
}

func (h *history) note(it *item, seen map[string]bool) {
	t := h.trails[it.Name]
	if t == nil {
		t = &trail{}
		h.trails[it.Name] = t
		if h.hasBaseline && it.Value.processes > 0 {
			t.baseline = model.Known(0) // it began since
		}
	}
	bytes := it.Value.footprint.OrZero()
	t.recent, t.peak = append(t.recent[max(0, len(t.recent)-chartPoints+1):], bytes), max(t.peak, bytes)
	seen[it.Name] = true
	for _, part := range it.Children {
		h.note(part, seen)
	}
}

// update notes a new overview, and forgets what is neither in it nor open.
func (h *history) update(whole *item, open []*item) {
	seen := map[string]bool{}
	h.note(whole, seen)
	for _, row := range open {
		seen[row.Name] = true
	}
	maps.DeleteFunc(h.trails, func(key string, _ *trail) bool { return !seen[key] })
}

func (h *history) setBaseline() {
	h.hasBaseline = true
	for _, t := range h.trails {
		t.baseline = model.Known(t.recent[len(t.recent)-1])
	}
}

func (h *history) of(it *item) trail {
	if t := h.trails[it.Name]; t != nil {
		return *t
	}
	return trail{}
}

// change returns how far an item has grown since the baseline. It is unknown until there is one.
func (h *history) change(it *item) model.Amount {
	baseline, known := h.of(it).baseline.Get()
	if !known {
		return model.Amount{}
	}
	return it.Value.footprint.Plus(model.Known(-baseline))
}
