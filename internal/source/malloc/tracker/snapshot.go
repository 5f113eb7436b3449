package tracker

import (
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
}

// whole rounds a count that is in units of oneBlock.
func whole(count int64) int64 { return (count + oneBlock/2) / oneBlock }

// Now returns the heap as it stands.
func (h *Heap) Now() Snapshot {
	return h.snapshot(func(s *site) tally { return s.now })
}

// AtPeak returns the heap as it stood when the tracker's total was highest.
func (h *Heap) AtPeak() Snapshot {
	return h.snapshot(func(s *site) tally { return s.atPeak(h.tracker.era) })
}

func (h *Heap) snapshot(read func(*site) tally) Snapshot {
	rows := make([]row, 0, len(h.sites.all))
	for _, s := range h.sites.all {
		if tally := read(s); tally.allocatedCount > 0 {
			rows = append(rows, row{siteKey: &s.siteKey, site: s.index, tally: tally})
		}
	}
	return Snapshot{h.tracker.interval, h.Lost, rows, h.tracker.stacks.Namer()}
}

// IsEmpty reports whether nothing was recorded, and nothing lost.
func (s Snapshot) IsEmpty() bool { return len(s.rows) == 0 && s.lost == 0 }

// Profiles returns the malloc heap, and the mmap heap if there is one.
func (s Snapshot) Profiles() []model.Profile {
	malloc := model.Profile{Heap: mallocHeap, Interval: s.interval, Lost: s.lost}
	malloc.Samples = make([]model.Sample, 0, len(s.rows))
	mmap := model.Profile{Heap: model.MmapHeap}
	for _, r := range s.rows {
		profile := &malloc
		if r.isMapped {
			profile = &mmap
		}
		profile.Samples = append(profile.Samples, model.Sample{
			Stack: s.name(r.stack), Thread: r.thread, Reported: r.reported, Reporters: r.reporters,
			AllocatedBytes: r.allocatedBytes, AllocatedCount: whole(r.allocatedCount),
			FreedBytes: r.freedBytes, FreedCount: whole(r.freedCount),
		})
	}
	if len(mmap.Samples) == 0 {
		return []model.Profile{malloc}
	}
	return []model.Profile{malloc, mmap}
}
