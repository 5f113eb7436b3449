package tracker

import (
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

const mallocHeap = "malloc"

// Snapshot is a heap at one moment. It is quick to take, and leaves the slow
// search for names to Profiles.
type Snapshot struct {
	interval, lost int64
	rows           []row
	name           func(*agent.Stack) *model.Stack
}

type row struct {
	*siteKey
	site uint32
	tally
	verdict
	resident model.Amount
}

// whole rounds a count that is in units of oneBlock.
func whole(count int64) int64 { return (count + oneBlock/2) / oneBlock }

// Now returns the heap as it stands. Its resident bytes are those that were last measured.
func (h *Heap) Now() Snapshot { return h.snapshot(false) }

// AtPeak returns the heap as it stood when the tracker's total was highest. Its resident bytes
// are the most that were measured.
func (h *Heap) AtPeak() Snapshot { return h.snapshot(true) }

func (h *Heap) snapshot(atPeak bool) Snapshot {
	rows := make([]row, 0, len(h.sites.all))
	for _, s := range h.sites.all {
		r := row{siteKey: &s.siteKey, site: s.index, tally: s.now}
		if atPeak {
			r.tally = s.atPeak(h.tracker.era)
		}
		switch {
		case !s.isMapped() || !s.resident.IsKnown():
		case atPeak && r.allocatedCount > 0:
			r.resident = model.Known(min(s.mostResident, r.allocatedBytes-r.freedBytes))
		default:
			r.resident = model.Known(min(s.resident.OrZero(), s.spanned))
		}
		if r.allocatedCount > 0 || r.resident.OrZero() > 0 {
			rows = append(rows, r)
		}
	}
	return Snapshot{h.tracker.interval, h.Lost, rows, h.tracker.stacks.Namer()}
}

// WithResident returns the snapshot with the resident bytes that have just been measured. A site that
// has only those, such as one of the process that this was forked from, gets a row for them. order lists
// the keys of resident.
func (s Snapshot) WithResident(order []Site, resident map[Site]int64) Snapshot {
	left := make(map[*siteKey]int64, len(resident))
	for owner, bytes := range resident {
		left[&owner.siteKey] = bytes
	}
	s.rows = slices.Clone(s.rows)
	for i := range s.rows {
		if r := &s.rows[i]; r.isMapped() {
			r.resident = model.Known(left[r.siteKey])
			delete(left, r.siteKey)
		}
	}
	// A child may map from the same stack as its parent did, and a profile has each stack once.
	rowOf := map[siteKey]int{}
	for i := 0; i < len(s.rows) && len(left) > 0; i++ {
		if s.rows[i].isMapped() {
			rowOf[*s.rows[i].siteKey] = i
		}
	}
	for _, owner := range order {
		bytes := left[&owner.siteKey]
		if i, found := rowOf[owner.siteKey]; found {
			s.rows[i].resident.Add(bytes)
		} else if bytes > 0 {
			rowOf[owner.siteKey] = len(s.rows)
			s.rows = append(s.rows, row{siteKey: &owner.siteKey, resident: model.Known(bytes)})
		}
	}
	return s
}

// IsEmpty reports whether nothing was recorded, and nothing lost.
func (s Snapshot) IsEmpty() bool { return len(s.rows) == 0 && s.lost == 0 }

// Profiles returns the malloc heap, and those of mappings and of Python's objects if they have rows.
func (s Snapshot) Profiles() []model.Profile {
	profiles := []model.Profile{
		ofMalloc:   {Heap: mallocHeap, Interval: s.interval, Lost: s.lost, Samples: make([]model.Sample, 0, len(s.rows))},
		ofMappings: {Heap: model.MmapHeap},
		ofObjects:  {Heap: wellknown.Python, Interval: s.interval},
	}
	for _, r := range s.rows {
		profiles[r.kind].Samples = append(profiles[r.kind].Samples, model.Sample{
			Stack: s.name(r.stack), Thread: r.thread, Reported: r.reported, Reporters: r.reporters,
			AllocatedBytes: r.allocatedBytes, AllocatedCount: whole(r.allocatedCount),
			FreedBytes: r.freedBytes, FreedCount: whole(r.freedCount), Resident: r.resident,
		})
	}
	return slices.DeleteFunc(profiles, func(p model.Profile) bool { return p.Samples == nil })
}
