package tracker

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

const (
	firstGrain = time.Millisecond
	// maxLifetimes is the size from which a history grows coarser.
	maxLifetimes = 1 << 16
	// fewestSteps keeps a history of very many sites from becoming a single step.
	fewestSteps = 8
	mostSteps   = 1 << 30
	stillLive   = -1
)

// amount is an estimate, which is rounded only when it is reported.
type amount struct{ bytes, count float64 }

func (a *amount) add(b amount) { a.bytes, a.count = a.bytes+b.bytes, a.count+b.count }

func round(value float64) int64 { return int64(min(value, 1<<56) + 0.5) }

// cohort is the objects of one site that came and went in the same steps.
type cohort struct{ site, born, died int32 }

// history holds when the freed objects were born and died. To stay within bounded memory it
// counts time in steps of grain, which it doubles as needed.
type history struct {
	grain   time.Duration
	freed   map[cohort]amount
	latest  time.Duration
	maxSize int
}

func newHistory() history {
	return history{grain: firstGrain, freed: map[cohort]amount{}, maxSize: maxLifetimes}
}

func (h *history) step(t time.Duration) int32 { return int32(t / h.grain) }

func addTo(cohorts map[cohort]amount, key cohort, a amount) {
	a.add(cohorts[key])
	cohorts[key] = a
}

// see coarsens the history until a time fits in its steps.
func (h *history) see(t time.Duration) {
	h.latest = max(h.latest, t)
	for h.latest/h.grain >= mostSteps {
		h.freed, h.grain = coarser(h.freed), 2*h.grain
	}
}

func (h *history) noteFreed(o object, died time.Duration) {
	h.see(died)
	addTo(h.freed, cohort{o.site, h.step(o.born), h.step(max(died, o.born))}, o.amount())
	for h.isTooFine(h.freed, h.grain) {
		h.freed, h.grain = coarser(h.freed), 2*h.grain
	}
}

func (h *history) isTooFine(cohorts map[cohort]amount, grain time.Duration) bool {
	return len(cohorts) > h.maxSize && h.latest/grain >= 2*fewestSteps
}

func coarser(cohorts map[cohort]amount) map[cohort]amount {
	merged := make(map[cohort]amount, len(cohorts)/2)
	for key, a := range cohorts {
		addTo(merged, cohort{key.site, key.born >> 1, key.died >> 1}, a) // stillLive stays
	}
	return merged
}

// lifetimes returns the history together with the objects that are still live.
func (h *history) lifetimes(live map[uint64]object) ([]model.Lifetime, time.Duration) {
	all, grain := maps.Clone(h.freed), h.grain
	for _, o := range live {
		addTo(all, cohort{o.site, int32(o.born / grain), stillLive}, o.amount())
		for h.isTooFine(all, grain) {
			all, grain = coarser(all), 2*grain
		}
	}
	list := make([]model.Lifetime, 0, len(all))
	for key, a := range all {
		l := model.Lifetime{
			Sample: int(key.site), Born: time.Duration(key.born) * grain, Bytes: round(a.bytes), Count: round(a.count),
		}
		if key.died != stillLive {
			l.Freed, l.Died = true, time.Duration(key.died)*grain
		}
		list = append(list, l)
	}
	// In the order of time, so that a later profile mostly adds rows.
	slices.SortFunc(list, func(a, b model.Lifetime) int {
		return cmp.Or(cmp.Compare(a.Born, b.Born), cmp.Compare(a.Sample, b.Sample), cmp.Compare(a.Died, b.Died))
	})
	return list, grain
}
