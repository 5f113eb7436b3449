package jemalloc

import (
	"errors"
	"sort"
	"time"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	wordSize = allocator.WordSize
	// windowSize is the most that is read at once.
	windowSize = 256 << 10
	// regionSize is the most memory whose pages are remembered at once.
	regionSize = 16 << 20
	// growthSlack is how much the target may have mapped since its mappings were read.
	growthSlack = 1 << 30
	// retryPause lets the target finish what it is doing.
	retryPause = 3 * time.Millisecond
)

// walk is one pass over the heap of one copy of jemalloc.
type walk struct {
	*allocator.Walk
	// room is the most memory that the target can credibly claim for jemalloc.
	room uint64
	// blocks are the stretches that jemalloc has mapped for its own tables, in the order of their addresses.
	blocks []span
	// region has the pages that were last looked up.
	region *allocator.Region
	// searched is the address from which the start of a block was last looked for.
	searched uint64
}

func newWalk(shared *allocator.Walk) *walk {
	return &walk{Walk: shared, room: shared.Maps.WritableBytes() + growthSlack}
}

// measure returns the sizes of a heap. One that is in use is sound nearly everywhere, and gives an estimate.
// Damage is reported only if it is found twice in the same place.
func (w *walk) measure(h *heap) (found *tally, err error) {
	if h.location == nil {
		h.location, err = w.locate(h)
		if err != nil {
			return nil, err
		}
	}
	var previous error
	for attempt := range w.Attempts {
		if attempt > 0 {
			time.Sleep(retryPause)
		}
		found, err = w.count(h.location)
		if !errors.As(err, new(allocator.Damage)) || errors.Is(err, previous) {
			return found, err
		}
		previous = err
	}
	return nil, allocator.ErrChanged
}

// read fills into with what jemalloc has written. A page that it has never touched reads as zeros.
func (w *walk) read(into []byte, address uint64) error {
	_, swapped, err := target.ReadSparse(w.Memory, into, address)
	switch {
	case err != nil:
		return allocator.AsDamage(err, address)
	case swapped > 0:
		return allocator.ErrSwapped
	}
	return w.Advance(max(uint64(len(into)), target.PageSize))
}

// eachWindow reads a stretch piece by piece.
func (w *walk) eachWindow(s span, visit func(address uint64, data []byte) error) error {
	buffer := make([]byte, min(s.Size(), windowSize))
	for at := s.Start; at < s.End; at += windowSize {
		data := buffer[:min(s.End-at, windowSize)]
		if err := w.read(data, at); err != nil {
			return err
		}
		if err := visit(at, data); err != nil {
			return err
		}
	}
	return nil
}

// resident returns the bytes of s that are resident or swapped, and how many of them other processes map
// too. It is fastest if the stretches come in the order of their addresses.
func (w *walk) resident(s span) (resident, shared uint64, err error) {
	for at := s.Start; at < s.End; {
		if w.region == nil || !w.region.Holds(at) {
			known, isEmpty := w.stretchAt(at)
			if isEmpty {
				at = known.End
				continue
			}
			w.region = w.NewRegion(known)
		}
		part := span{Start: at, End: min(s.End, w.region.End)}
		if err := w.region.LookUpTo(part.End); err != nil {
			return 0, 0, err
		}
		r, c := w.region.Measure(part)
		resident, shared, at = resident+r, shared+c, part.End
	}
	return resident, shared, nil
}

// stretchAt returns the addresses from one on whose pages are looked up together. They are empty if the
// mappings say that none is worth a look, which spares a walk the terabytes that a program may reserve.
func (w *walk) stretchAt(address uint64) (s span, isEmpty bool) {
	s = span{Start: address, End: allocator.AlignDown(address, regionSize) + regionSize}
	i := indexAt(w.Maps, address)
	if i == len(w.Maps) {
		return span{Start: address, End: ^uint64(0)}, true
	}
	switch m := &w.Maps[i]; {
	case m.Start > address && m.Start-address > growthSlack:
		return span{Start: address, End: m.Start - growthSlack}, true
	case m.Start > address: // it is new, and the kernel maps from high addresses to low
		s.End = min(s.End, m.Start)
	case m.RSS+m.Swap == 0 && m.Size > regionSize:
		return span{Start: address, End: m.End()}, true
	default:
		s.End = min(s.End, m.End())
	}
	return s, false
}

// indexAt returns the index of the first mapping that ends above an address.
func indexAt(maps allocator.Mappings, address uint64) int {
	return sort.Search(len(maps), func(i int) bool { return maps[i].End() > address })
}
