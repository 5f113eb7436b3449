package glibc

import "github.com/memcensus/memcensus/internal/source/allocator"

// followChunks finds the free chunks of a heap. A chunk is free if the next one says so.
func (a *arena) followChunks(h heap) error {
	// The last header is that of the top chunk or, in a heap that is full, a fence.
	last := a.top()
	hasTop := h.Holds(last)
	if !hasTop {
		last = h.End - headerSize
	}
	if last < h.firstChunk || last%headerSize != 0 {
		return allocator.Damage{What: "a top chunk outside the arena", Address: a.address}
	}
	fastSizes := a.fastSizes()

	for before, address := h.firstChunk, h.firstChunk; ; {
		sizeBefore, sizeAndFlags, err := h.Pair(address)
		if err != nil {
			return err
		}
		size := sizeAndFlags &^ flagBits
		switch {
		case address == last:
			err = checkLast(h, address, size, hasTop)
		case size < minChunkSize || size > last-address || sizeAndFlags&(wordSize|isMmapped) != 0:
			err = a.checkFence(h, address, size, hasTop)
		case fastSizes>>(size/headerSize)&1 != 0:
			err = a.noteSuspect(h, address, size)
		}
		if err != nil {
			return err
		}
		if sizeAndFlags&previousInUse == 0 {
			if sizeBefore != address-before || address == before {
				return allocator.Damage{What: "a chunk that disagrees with the one before", Address: address}
			}
			a.noteFree(h, span{Start: before, End: address})
		} else if address != before {
			a.classes.addLive(address-before, 1)
		}
		if address == last {
			break
		}
		before, address = address, address+size
	}
	if hasTop {
		a.noteTop(span{Start: last, End: h.End})
	}
	return h.LookUpTo(h.End)
}

// noteFree counts a free chunk, unless it may have to be merged with one in a fastbin.
func (a *arena) noteFree(h heap, hole span) {
	a.classes.addFree(hole.Size())
	if a.touchesSuspect(hole) {
		a.holes = append(a.holes, hole)
	} else {
		a.countFree(h, hole)
	}
}

func (a *arena) noteTop(top span) {
	a.classes.addFree(top.Size())
	a.holes = append(a.holes, top)
}

// checkFence explains a size that no real chunk has. Malloc ends a stretch of
// memory with bare headers, so that nothing is merged across the gap.
func (a *arena) checkFence(h heap, address, size uint64, hasTop bool) error {
	if size == headerSize && !hasTop && address+minChunkSize == h.End {
		return nil
	}
	if size == headerSize && a.isMain {
		if _, next, err := h.Pair(address + headerSize); err == nil && next == headerSize|previousInUse {
			return errScattered
		}
	}
	return allocator.Damage{What: "an impossible size of the chunk", Address: address}
}

func checkLast(h heap, address, size uint64, hasTop bool) error {
	if hasTop && size != h.End-address || !hasTop && size != 0 {
		return allocator.Damage{What: "an impossible size of the last chunk", Address: address}
	}
	return nil
}
