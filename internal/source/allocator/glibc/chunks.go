package glibc

// followChunks finds the free chunks of a heap. A chunk is free if the next one says so.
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

	for before, address := h.firstChunk, h.firstChunk; ; {
		sizeBefore, sizeAndFlags, err := h.pair(address)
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
				return damage{"a chunk that disagrees with the one before", address}
			}
			if hole := (span{before, address}); a.touchesSuspect(hole) {
				a.holes = append(a.holes, hole)
			} else {
				a.countFree(h, hole)
			}
		}
		if address == last {
			break
		}
		before, address = address, address+size
	}
	if hasTop {
		a.holes = append(a.holes, span{last, h.end})
	}
	return h.lookUpTo(h.end)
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

func checkLast(h heap, address, size uint64, hasTop bool) error {
	if hasTop && size != h.end-address || !hasTop && size != 0 {
		return damage{"an impossible size of the last chunk", address}
	}
	return nil
}
