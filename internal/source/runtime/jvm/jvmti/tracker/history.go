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
	cohorts map[cohort]amount
	latest  time.Duration
	maxSize int
}

func newHistory() history {
	return history{grain: firstGrain, cohorts: map[cohort]amount{}, maxSize: maxLifetimes}
}

func (h *history) step(t time.Duration) int32 { return int32(t / h.grain) }

func (h *history) merge(key cohort, a amount) {
	a.add(h.cohorts[key])
	h.cohorts[key] = a
}

// coarsen doubles the grain.
func (h *history) coarsen() {
	fine := h.cohorts
	h.cohorts, h.grain = make(map[cohort]amount, len(fine)/2), 2*h.grain
	for key, a := range fine {
		h.merge(cohort{key.site, key.born >> 1, key.died >> 1}, a) // stillLive stays
	}
}

// see coarsens the history until a time fits in its steps.
func (h *history) see(t time.Duration) {
	h.latest = max(h.latest, t)
	for h.latest/h.grain >= mostSteps {
		h.coarsen()
	}
}

// add records an object that died in a step, and coarsens a history that has grown too large.
func (h *history) add(o object, died int32) {
	h.merge(cohort{o.site, h.step(o.born), died}, o.amount())
	for len(h.cohorts) > h.maxSize && h.latest/h.grain >= 2*fewestSteps {
		h.coarsen()
	}
}

func (h *history) noteFreed(o object, died time.Duration) {
	h.see(died)
	h.add(o, h.step(max(died, o.born)))
}

// lifetimes returns the history together with the objects that are still live.
func (h *history) lifetimes(live map[uint64]object) ([]model.Lifetime, time.Duration) {
	all := *h
	all.cohorts = maps.Clone(h.cohorts)
	for _, o := range live {
		all.add(o, stillLive)
	}
	grain := all.grain
	list := make([]model.Lifetime, 0, len(all.cohorts))
	for key, a := range all.cohorts {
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
