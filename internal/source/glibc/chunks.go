package glibc

// maxListed bounds our own memory for one arena, at 16 bytes for each.
const maxListed = 16_000_000

// followChunks lists the holes of a heap. A chunk is free if the next one says so.
func (a *arena) followChunks(h heap) error {
	// The last header is that of the top chunk or, in a heap that is full, a fence.
	last := a.field(atTop)
	hasTop := h.holds(last)
	if !hasTop {
		last = h.end - headerSize
	}
	if last < h.firstChunk || last%headerSize != 0 {
		return damage{"a top chunk outside the arena", a.address}
	}
	fastSizes := a.fastSizes()

	var previousSize uint64
	for address := h.firstChunk; ; {
		sizeBefore, sizeAndFlags, err := h.pair(address)
		if err != nil {
			return err
		}
		size := sizeAndFlags &^ flagBits
		if sizeAndFlags&previousInUse == 0 {
			if sizeBefore != previousSize || previousSize == 0 {
				return damage{"a chunk that disagrees with the one before", address}
			}
			a.holes = append(a.holes, span{address - previousSize, address})
		}
		if address == last {
			return a.closeHeap(h, address, size, hasTop)
		}
		if size < minChunkSize || size > last-address || sizeAndFlags&(wordSize|isMmapped) != 0 {
			if err := a.checkFence(h, address, size, hasTop); err != nil {
				return err
			}
		} else if fastSizes>>(size/headerSize)&1 != 0 {
			if err := a.noteSuspect(h, address, size); err != nil {
				return err
			}
		}
		if len(a.holes)+len(a.suspects) > maxListed {
			return errTooManyHoles
		}
		address, previousSize = address+size, size
	}
}

// checkFence explains a size that no real chunk has. Malloc ends a stretch of
// memory with bare headers, so that nothing is merged across the gap.
func (a *arena) checkFence(h heap, address, size uint64, hasTop bool) error {
	if size == headerSize && !hasTop && address+minChunkSize == h.end {
		return nil
	}
	if size == headerSize && a.isMain {
		if _, next, err := h.pair(address + headerSize); err == nil && next == headerSize|previousInUse {
			return errScattered
		}
	}
	return damage{"an impossible size of the chunk", address}
}

func (a *arena) closeHeap(h heap, address, size uint64, hasTop bool) error {
	switch {
	case hasTop && size == h.end-address:
		a.holes = append(a.holes, span{address, h.end})
	case hasTop || size != 0:
		return damage{"an impossible size of the last chunk", address}
	}
	return nil
}
