package glibc

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// arena is one of malloc's arenas, as it stood when its walk began.
type arena struct {
	walk    *walk
	malloc  *variables
	address uint64
	isMain  bool
	state   []byte
	// isEstimate is true if it is walked while it changes.
	isEstimate bool

	heaps   []heap // in the order of their addresses
	found   allocator.Usage
	classes classes
	// suspects may be in a fastbin. The free chunks next to one are holes, whose
	// counting is put off until that is known.
	suspects []suspect
	holes    []span
}

// heap is a run of chunks.
type heap struct {
	*allocator.Region
	firstChunk uint64
}

func (w *walk) readArena(malloc *variables, i int) (*arena, error) {
	a := &arena{walk: w, malloc: malloc, address: malloc.arenas[i], isMain: i == 0, state: make([]byte, malloc.arenaSize())}
	if err := w.ReadStruct(a.address, a.state); err != nil {
		return nil, err
	}
	return a, nil
}

func (a *arena) isLocked() bool { return allocator.HalfWord(a.state, atLock) != 0 }

func (a *arena) top() uint64 { return a.field(a.malloc.atTop) }

func (a *arena) field(at int) uint64 { return allocator.Word(a.state, at) }

// checkStill compares the arena's lock, bins and top with what they were. Nearly
// every call of malloc or free that a thread's cache does not serve changes one.
func (a *arena) checkStill() error {
	now := make([]byte, len(a.state))
	if err := a.walk.ReadStruct(a.address, now); err != nil {
		return err
	}
	if !bytes.Equal(now, a.state) {
		return allocator.ErrChanged
	}
	return nil
}

func (a *arena) measure() (allocator.Usage, error) {
	a.heaps, a.found, a.suspects, a.holes = nil, allocator.Usage{}, a.suspects[:0], a.holes[:0]
	a.classes = classes{}
	if err := a.findHeaps(); err != nil {
		return allocator.Usage{}, err
	}
	for _, h := range a.heaps {
		if err := a.followChunks(h); err != nil {
			return allocator.Usage{}, err
		}
	}
	if err := a.addFastbins(); err != nil {
		return allocator.Usage{}, err
	}
	return a.tally(), nil
}

func (a *arena) findHeaps() error {
	size := a.field(a.malloc.atSystemMem())
	switch {
	case size > a.walk.room || size < minChunkSize:
		return allocator.Damage{What: "an impossible size of the arena", Address: a.address}
	case !a.isMain:
		return a.findAlignedHeaps(size)
	case allocator.HalfWord(a.state, atFlags)&notContiguous != 0:
		return errScattered
	}
	whole := span{Start: a.malloc.brkStart, End: a.malloc.brkStart + size}
	if !whole.Holds(a.top()) {
		return allocator.Damage{What: "a top chunk outside the arena", Address: a.address}
	}
	a.heaps = []heap{{a.walk.NewRegion(whole), allocator.AlignUp(whole.Start, headerSize)}}
	return nil
}

// findAlignedHeaps follows the chain from the newest heap, which holds the top
// chunk, to the oldest, which holds the arena.
func (a *arena) findAlignedHeaps(size uint64) error {
	oldest := allocator.AlignDown(a.address, heapAlignment)
	seen := map[uint64]bool{}
	for start := allocator.AlignDown(a.top(), heapAlignment); ; {
		var fields [heapFieldsSize]byte
		if err := a.walk.ReadStruct(start, fields[:]); err != nil {
			return err
		}
		length := allocator.Word(fields[:], atHeapSize)
		if allocator.Word(fields[:], atHeapArena) != a.address || length == 0 || length%target.PageSize != 0 ||
			length > min(size, heapAlignment) || start%heapAlignment != 0 || seen[start] || start == oldest && length != size {
			return allocator.Damage{What: "a bad header of a heap", Address: start}
		}
		h := heap{a.walk.NewRegion(span{Start: start, End: start + length}), allocator.AlignUp(start+a.address-oldest, headerSize)}
		if start == oldest {
			h.firstChunk = allocator.AlignUp(a.address+uint64(len(a.state)), headerSize)
			a.heaps = append(a.heaps, h)
			slices.SortFunc(a.heaps, func(x, y heap) int { return cmp.Compare(x.Start, y.Start) })
			return nil
		}
		a.heaps, seen[start] = append(a.heaps, h), true
		start, size = allocator.Word(fields[:], atHeapPrevious), size-length
	}
}

// countFree sets a run of free chunks against the pages that are in memory.
func (a *arena) countFree(h heap, run span) {
	resident, _ := h.Measure(run)
	a.found.Free += run.Size()
	a.found.FreeResident += resident
	if run.Size() > target.PageSize {
		trim, trimShared := h.Measure(a.trimmable(run))
		a.found.Releasable += trim
		a.found.ReleasableShared += trimShared
	}
}

// tally counts the holes that were put off. All that is not free is live.
func (a *arena) tally() allocator.Usage {
	holes := a.holes
	var size, resident uint64
	for _, h := range a.heaps {
		for len(holes) > 0 && h.Holds(holes[0].Start) {
			// Chunks in fastbins lie next to other free ones until a trim merges them.
			run := holes[0]
			for holes = holes[1:]; len(holes) > 0 && holes[0].Start == run.End; holes = holes[1:] {
				run.End = holes[0].End
			}
			a.countFree(h, run)
		}
		inMemory, _ := h.Measure(h.Span)
		a.found.Mapped = append(a.found.Mapped, h.Span)
		size, resident = size+h.Size(), resident+inMemory
	}
	a.found.Live = size - a.found.Free
	a.found.Untouched = a.found.Live - (resident - a.found.FreeResident)
	return a.found
}

// trimmable returns the pages of a free run that malloc_trim drops. It leaves
// alone the top chunks of all arenas but the main one.
func (a *arena) trimmable(run span) span {
	pages := span{Start: allocator.AlignUp(run.Start+freeHeaderSize, target.PageSize), End: allocator.AlignDown(run.End, target.PageSize)}
	if pages.Start >= pages.End || !a.isMain && run.Holds(a.top()) {
		return span{Start: run.Start, End: run.Start}
	}
	return pages
}
