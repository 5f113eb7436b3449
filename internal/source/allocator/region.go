package allocator

import (
	"slices"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	// windowSize is the most that is read at once. It fits the processor's cache.
	windowSize = 256 << 10
	// longestStride is the gap between two headers beyond which it is cheaper to
	// read each by itself.
	longestStride = 16 << 10
	// maxStatesAtOnce bounds the work between two looks at the deadline.
	maxStatesAtOnce = 1 << 16
)

// Region is a stretch of the target that is read once, from low addresses to high.
// Pages are looked up only just before they are read, so that a fork or a swap-out
// during a long walk is noticed in time.
type Region struct {
	Span
	walk  *Walk
	pages []target.PageState // from the page of start on, as far as we have come
	// hasSharers is false if no other process maps any of it.
	hasSharers bool

	window      []byte
	windowStart uint64
	sinceLeap   uint64 // bytes read
}

// NewRegion returns a region of which nothing has been read. Only one region of a walk can be read at a time.
func (w *Walk) NewRegion(s Span) *Region {
	return &Region{Span: s, walk: w, hasSharers: w.Maps.sharesAny(s)}
}

func (r *Region) pageIndex(address uint64) int {
	return int(address>>pageShift - r.Start>>pageShift)
}

// LookUpTo finds the state of the pages below end, and of a few more.
func (r *Region) LookUpTo(end uint64) error {
	for want := r.pageIndex(min(AlignUp(end, windowSize), r.End)-1) + 1; len(r.pages) < want; {
		known, count := len(r.pages), min(want-len(r.pages), maxStatesAtOnce)
		r.pages = slices.Grow(r.pages, count)[:known+count]
		address := AlignDown(r.Start, target.PageSize) + uint64(known)*target.PageSize
		if err := r.walk.Memory.PageStates(address, r.pages[known:]); err != nil {
			return AsDamage(err, address)
		}
		if err := r.walk.Advance(uint64(count) * WordSize); err != nil {
			return err
		}
	}
	return nil
}

// Pair returns the two words at an aligned address of the region.
func (r *Region) Pair(address uint64) (first, second uint64, err error) {
	at := address - r.windowStart
	if at >= uint64(len(r.window)) {
		if err := r.slide(address); err != nil {
			return 0, 0, err
		}
		at = address - r.windowStart
	}
	return Word(r.window, int(at)), Word(r.window, int(at)+WordSize), nil
}

// slide moves the window to the page of address. It grows while headers come thick
// and fast, and shrinks to a page after a leap.
func (r *Region) slide(address uint64) error {
	start, size := AlignDown(address, target.PageSize), target.PageSize
	if address-r.windowStart < uint64(len(r.window))+longestStride {
		size = max(size, min(r.sinceLeap, windowSize))
	} else {
		r.sinceLeap = 0
	}
	r.sinceLeap += size
	if err := r.LookUpTo(start + size); err != nil {
		return err
	}
	pages := r.pages[r.pageIndex(address):]
	if !pages[0].IsResident() {
		return unreadable(pages[0], address)
	}
	count, state := 0, target.Private
	for ; count < min(len(pages), int(size/target.PageSize)) && pages[count].IsResident(); count++ {
		state = min(state, pages[count])
	}
	r.window, r.windowStart = r.walk.window()[:uint64(count)*target.PageSize], start
	if err := r.walk.Memory.ReadResident(r.window, start, state); err != nil {
		return AsDamage(err, start)
	}
	return r.walk.Advance(uint64(len(r.window)))
}

// Measure returns the bytes of s that are resident or swapped, and how many of
// them other processes map too. The pages must have been looked up.
func (r *Region) Measure(s Span) (resident, common uint64) {
	for address, i := s.Start, r.pageIndex(s.Start); address < s.End; i++ {
		next := min(AlignDown(address, target.PageSize)+target.PageSize, s.End)
		switch state := r.pages[i]; {
		case state == target.Private || state == target.Swapped:
			resident += next - address
		case state == target.Shared && r.hasSharers: // otherwise it is the page of zeros
			resident += next - address
			common += next - address
		}
		address = next
	}
	return resident, common
}

// StateAt returns the state of the page with an address. It must have been looked up.
func (r *Region) StateAt(address uint64) target.PageState { return r.pages[r.pageIndex(address)] }
