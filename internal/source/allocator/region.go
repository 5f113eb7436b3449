package glibc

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

// region is a stretch of the target that is read once, from low addresses to high.
// Pages are looked up only just before they are read, so that a fork or a swap-out
// during a long walk is noticed in time.
type region struct {
	span
	walk  *walk
	pages []target.PageState // from the page of start on, as far as we have come
	// hasSharers is false if no other process maps any of it.
	hasSharers bool

	window      []byte
	windowStart uint64
	sinceLeap   uint64 // bytes read
}

func (w *walk) newRegion(s span) *region {
	return &region{span: s, walk: w, hasSharers: w.maps.sharesAny(s)}
}

func (r *region) pageIndex(address uint64) int {
	return int(address>>pageShift - r.start>>pageShift)
}

// lookUpTo finds the state of the pages below end, and of a few more.
func (r *region) lookUpTo(end uint64) error {
	for want := r.pageIndex(min(alignUp(end, windowSize), r.end)-1) + 1; len(r.pages) < want; {
		known, count := len(r.pages), min(want-len(r.pages), maxStatesAtOnce)
		r.pages = slices.Grow(r.pages, count)[:known+count]
		address := alignDown(r.start, pageSize) + uint64(known)*pageSize
		if err := r.walk.memory.PageStates(address, r.pages[known:]); err != nil {
			return asDamage(err, address)
		}
		if err := r.walk.advance(uint64(count) * wordSize); err != nil {
			return err
		}
	}
	return nil
}

// pair returns the two words at an aligned address of the region.
func (r *region) pair(address uint64) (first, second uint64, err error) {
	at := address - r.windowStart
	if at >= uint64(len(r.window)) {
		if err := r.slide(address); err != nil {
			return 0, 0, err
		}
		at = address - r.windowStart
	}
	return word(r.window, int(at)), word(r.window, int(at)+wordSize), nil
}

// slide moves the window to the page of address. It grows while headers come thick
// and fast, and shrinks to a page after a leap.
func (r *region) slide(address uint64) error {
	start, size := alignDown(address, pageSize), pageSize
	if address-r.windowStart < uint64(len(r.window))+longestStride {
		size = max(size, min(r.sinceLeap, windowSize))
	} else {
		r.sinceLeap = 0
	}
	r.sinceLeap += size
	if err := r.lookUpTo(start + size); err != nil {
		return err
	}
	pages := r.pages[r.pageIndex(address):]
	if !pages[0].IsResident() {
		return unreadable(pages[0], address)
	}
	count, state := 0, target.Private
	for ; count < min(len(pages), int(size/pageSize)) && pages[count].IsResident(); count++ {
		state = min(state, pages[count])
	}
	r.window, r.windowStart = r.walk.buffer[:uint64(count)*pageSize], start
	if err := r.walk.memory.ReadResident(r.window, start, state); err != nil {
		return asDamage(err, start)
	}
	return r.walk.advance(uint64(len(r.window)))
}

// measure returns the bytes of s that are resident or swapped, and how many of
// them other processes map too. The pages must have been looked up.
func (r *region) measure(s span) (resident, common uint64) {
	for address, i := s.start, r.pageIndex(s.start); address < s.end; i++ {
		next := min(alignDown(address, pageSize)+pageSize, s.end)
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
