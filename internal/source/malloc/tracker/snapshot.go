package tracker

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// The names of the two heaps.
const (
	MallocHeap = "malloc"
	MmapHeap   = model.MmapHeap
)

var generatedCode = &model.Frame{Kind: model.FrameGenerated, Lines: []model.Line{{Function: wellknown.GeneratedCode}}}

// Snapshot is a heap at one moment. It is quick to take, and leaves the slow
// search for names to Profiles.
type Snapshot struct {
	interval, lost int64
	rows           []row
	places         []place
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

// AtPeak returns the heap as it stood when the books' total was highest.
func (h *Heap) AtPeak() Snapshot {
	return h.snapshot(func(s *site) tally { return s.atPeak(h.books.era) })
}

func (h *Heap) snapshot(read func(*site) tally) Snapshot {
	rows := make([]row, 0, len(h.sites.all))
	for _, s := range h.sites.all {
		if tally := read(s); tally.allocatedCount > 0 {
			rows = append(rows, row{siteKey: &s.siteKey, site: s.index, tally: tally})
		}
	}
	return Snapshot{h.books.interval, h.Lost, rows, h.books.stacks.places}
}

// IsEmpty reports whether nothing was recorded, and nothing lost.
func (s Snapshot) IsEmpty() bool { return len(s.rows) == 0 && s.lost == 0 }

// Profiles returns the malloc heap, and the mmap heap if there is one.
func (s Snapshot) Profiles() []model.Profile {
	malloc := model.Profile{Heap: MallocHeap, Interval: s.interval, Lost: s.lost, Samples: make([]model.Sample, 0, len(s.rows))}
	mmap := model.Profile{Heap: MmapHeap}
	for _, r := range s.rows {
		profile := &malloc
		if r.isMapped {
			profile = &mmap
		}
		profile.Samples = append(profile.Samples, model.Sample{
			Stack: r.stack.name(s.places), Thread: r.thread, Reported: r.reported, Reporters: r.reporters,
			AllocatedBytes: r.allocatedBytes, AllocatedCount: whole(r.allocatedCount),
			FreedBytes: r.freedBytes, FreedCount: whole(r.freedCount),
		})
	}
	if len(mmap.Samples) == 0 {
		return []model.Profile{malloc}
	}
	return []model.Profile{malloc, mmap}
}

func (s *stack) name(places []place) *model.Stack {
	s.naming.Do(func() {
		frames := make([]*model.Frame, 0, len(s.key)/4)
		for indexes := []byte(s.key[1:]); len(indexes) > 0; indexes = indexes[4:] {
			frame := generatedCode
			if p := places[binary.LittleEndian.Uint32(indexes)]; p.binary != nil {
				frame = p.binary.Frame(p.address)
			}
			if len(frames) > 0 || len(indexes) == 4 || !isOperatorNew(frame) {
				frames = append(frames, frame)
			}
		}
		slices.Reverse(frames)
		s.named = &model.Stack{Frames: frames, Cut: s.key[0] != 0}
	})
	return s.named
}

// isOperatorNew finds the frames that would otherwise end every C++ stack, and
// hide which function holds the memory.
func isOperatorNew(frame *model.Frame) bool {
	return len(frame.Lines) > 0 && strings.HasPrefix(frame.Lines[0].Function, "operator new")
}
