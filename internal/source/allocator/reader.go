package allocator

import (
	"slices"

	"github.com/memcensus/memcensus/internal/target"
)

// MaxRead is the most that a Reader returns at once.
const MaxRead = windowSize / 2

// maxAddress is past the end of any address space, and far enough from 2^64 that sums do not overflow.
const maxAddress = 1 << 57

// Reader reads structures that lie anywhere in the target. It is fastest from low addresses to high.
// Pages that are not resident read as zeros. It shares its storage with the regions of its walk.
type Reader struct {
	walk   *Walk
	start  uint64
	window []byte
	pages  []target.PageState // those of the window
}

// NewReader returns a reader that has read nothing.
func (w *Walk) NewReader() *Reader { return &Reader{walk: w} }

// Forget makes the next read see the target as it is by then.
func (r *Reader) Forget() { r.window = nil }

// At returns some bytes, at most MaxRead, that are valid until the next read.
func (r *Reader) At(address, size uint64) ([]byte, error) {
	data, pages, err := r.load(address, size)
	if slices.Contains(pages, target.Swapped) {
		return nil, ErrSwapped
	}
	return data, err
}

// load returns some bytes, and the states of their pages.
func (r *Reader) load(address, size uint64) ([]byte, []target.PageState, error) {
	if address >= maxAddress {
		return nil, nil, AsDamage(target.ErrUnmapped, address)
	}
	if address < r.start || address+size > r.start+uint64(len(r.window)) {
		wanted := Span{AlignDown(address, target.PageSize), AlignUp(address+size, target.PageSize)}
		if err := r.slide(wanted); err != nil {
			r.Forget()
			return nil, nil, AsDamage(err, address)
		}
	}
	at := address - r.start
	return r.window[at : at+size], r.pages[at>>pageShift : (at+size+target.PageSize-1)>>pageShift], nil
}

// slide moves the window. It doubles for as long as each read is close behind the last.
func (r *Reader) slide(wanted Span) error {
	size, last := wanted.Size(), uint64(len(r.window))
	if last > 0 && wanted.Start-r.start < last+longestStride {
		size = max(size, min(2*last, windowSize))
	}
	count := int(size >> pageShift)
	r.start, r.window, r.pages = wanted.Start, r.walk.window()[:size], slices.Grow(r.pages[:0], count)[:count]
	if err := r.walk.Memory.PageStates(r.start, r.pages); err != nil {
		return err
	}
	for first, next := 0, 0; first < count; first = next {
		state := r.pages[first]
		for ; next < count && r.pages[next].IsResident() == state.IsResident(); next++ {
			state = min(state, r.pages[next])
		}
		part := r.window[first<<pageShift : next<<pageShift]
		if !state.IsResident() {
			clear(part)
		} else if err := r.walk.Memory.ReadResident(part, r.start+uint64(first)<<pageShift, state); err != nil {
			return err
		}
	}
	return r.walk.Advance(size)
}

// Words calls visit, which must not read, with the address and value of each word of s that is not
// zero. It passes over pages in swap, and then ends with ErrSwapped.
func (r *Reader) Words(s Span, visit func(address, value uint64)) (swapped error) {
	for address := s.Start; address < s.End; address += MaxRead {
		data, pages, err := r.load(address, min(s.End-address, MaxRead))
		if err != nil {
			return err
		}
		if slices.Contains(pages, target.Swapped) {
			swapped = ErrSwapped
		}
		if !slices.ContainsFunc(pages, target.PageState.IsResident) {
			continue
		}
		for at := 0; at+WordSize <= len(data); at += WordSize {
			if value := Word(data, at); value != 0 {
				visit(address+uint64(at), value)
			}
		}
	}
	return swapped
}
