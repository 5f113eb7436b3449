package glibc

import (
	"bytes"
	"cmp"
	"slices"
)

// arena is one of malloc's arenas, as it stood when its walk began.
type arena struct {
	walk    *walk
	malloc  *allocator
	address uint64
	isMain  bool
	state   []byte

	heaps []heap // in the order of their addresses
	found usage
	// suspects may be in a fastbin. The free chunks next to one are holes, whose
	// counting is put off until that is known.
	suspects []suspect
	holes    []span
}

// heap is a run of chunks.
type heap struct {
	*region
	firstChunk uint64
}

func (w *walk) readArena(malloc *allocator, i int) (*arena, error) {
	a := &arena{walk: w, malloc: malloc, address: malloc.arenas[i], isMain: i == 0, state: make([]byte, arenaSize)}
	if err := w.readStruct(a.address, a.state); err != nil {
		return nil, err
	}
	if locked := halfWord(a.state, atLock) != 0; locked {
		return nil, errChanged
	}
	return a, nil
}

func (a *arena) field(at int) uint64 { return word(a.state, at) }

// checkStill compares the arena's lock, bins and top with what they were. Nearly
// every call of malloc or free that a thread's cache does not serve changes one.
func (a *arena) checkStill() error {
	now := make([]byte, len(a.state))
	if err := a.walk.readStruct(a.address, now); err != nil {
		return err
	}
	if !bytes.Equal(now, a.state) {
		return errChanged
	}
	return nil
}

func (a *arena) measure() (usage, error) {
	a.heaps, a.found, a.suspects, a.holes = nil, usage{}, a.suspects[:0], a.holes[:0]
	if err := a.findHeaps(); err != nil {
		return usage{}, err
	}
	for _, h := range a.heaps {
		if err := a.followChunks(h); err != nil {
			return usage{}, err
		}
	}
	if err := a.addFastbins(); err != nil {
		return usage{}, err
	}
	return a.tally(), nil
}

func (a *arena) findHeaps() error {
	size := a.field(atSystemMem)
	switch {
	case size > a.walk.room || size < minChunkSize:
		return damage{"an impossible size of the arena", a.address}
	case !a.isMain:
		return a.findAlignedHeaps(size)
	case halfWord(a.state, atFlags)&notContiguous != 0:
		return errScattered
	}
	whole := span{a.malloc.brkStart, a.malloc.brkStart + size}
	if !whole.holds(a.field(atTop)) {
		return damage{"a top chunk outside the arena", a.address}
	}
	a.heaps = []heap{{a.walk.newRegion(whole), alignUp(whole.start, headerSize)}}
	return nil
}

// findAlignedHeaps follows the chain from the newest heap, which holds the top
// chunk, to the oldest, which holds the arena.
func (a *arena) findAlignedHeaps(size uint64) error {
	oldest := alignDown(a.address, heapAlignment)
	seen := map[uint64]bool{}
	for start := alignDown(a.field(atTop), heapAlignment); ; {
		var fields [heapFieldsSize]byte
		if err := a.walk.readStruct(start, fields[:]); err != nil {
			return err
		}
		length := word(fields[:], atHeapSize)
		if word(fields[:], atHeapArena) != a.address || length == 0 || length%pageSize != 0 ||
			length > min(size, heapAlignment) || start%heapAlignment != 0 || seen[start] || start == oldest && length != size {
			return damage{"a bad header of a heap", start}
		}
		h := heap{a.walk.newRegion(span{start, start + length}), alignUp(start+a.address-oldest, headerSize)}
		if start == oldest {
			h.firstChunk = alignUp(a.address+arenaSize, headerSize)
			a.heaps = append(a.heaps, h)
			slices.SortFunc(a.heaps, func(x, y heap) int { return cmp.Compare(x.start, y.start) })
			return nil
		}
		a.heaps, seen[start] = append(a.heaps, h), true
		start, size = word(fields[:], atHeapPrevious), size-length
	}
}

// countFree sets a run of free chunks against the pages that are in memory.
func (a *arena) countFree(h heap, run span) {
	resident, _ := h.measure(run)
	a.found.free += run.size()
	a.found.freeResident += resident
	if run.size() > pageSize {
		trim, trimShared := h.measure(a.trimmable(run))
		a.found.trim += trim
		a.found.trimShared += trimShared
	}
}

// tally counts the holes that were put off. All that is not free is live.
func (a *arena) tally() usage {
	holes := a.holes
	var size, resident uint64
	for _, h := range a.heaps {
		for len(holes) > 0 && h.holds(holes[0].start) {
			// Chunks in fastbins lie next to other free ones until a trim merges them.
			run := holes[0]
			for holes = holes[1:]; len(holes) > 0 && holes[0].start == run.end; holes = holes[1:] {
				run.end = holes[0].end
			}
			a.countFree(h, run)
		}
		inMemory, _ := h.measure(h.span)
		size, resident = size+h.size(), resident+inMemory
	}
	a.found.live = size - a.found.free
	a.found.untouched = a.found.live - (resident - a.found.freeResident)
	return a.found
}

// trimmable returns the pages of a free run that malloc_trim drops. It leaves
// alone the top chunks of all arenas but the main one.
func (a *arena) trimmable(run span) span {
	pages := span{alignUp(run.start+freeHeaderSize, pageSize), alignDown(run.end, pageSize)}
	if pages.start >= pages.end || !a.isMain && run.holds(a.field(atTop)) {
		return span{run.start, run.start}
	}
	return pages
}
