package glibc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// An arena that never stands still is walked as it changes. Each window of it is copied in a few
// microseconds, so nearly every header leads to the next. Where one has been overwritten on the way,
// the walk searches for the next run of headers that agree with each other.

const (
	// convincingRun is how many headers must agree before a search takes them for real.
	convincingRun = 4
	// No estimate is given if over one part in mostSkippedPart of an arena had to be passed over.
	mostSkippedPart = 10
)

// estimate is measure for an arena that is in use. What it passes over counts as live.
func (a *arena) estimate() (allocator.Usage, error) {
	a.isEstimate = true
	if err := a.findHeaps(); err != nil {
		return allocator.Usage{}, err
	}
	var size, skipped uint64
	for _, h := range a.heaps {
		followed, err := a.followChangingChunks(h)
		if err != nil {
			return allocator.Usage{}, err
		}
		size, skipped = size+h.Size(), skipped+h.End-min(h.End, h.firstChunk+followed)
	}
	if skipped > max(size/mostSkippedPart, target.PageSize) {
		return allocator.Usage{}, allocator.ErrChanged
	}
	if err := a.guessFastbins(); err != nil {
		return allocator.Usage{}, err
	}
	a.found.IsEstimate = true
	return a.tally(), nil
}

// followChangingChunks returns the bytes of the chunks that it could make out.
func (a *arena) followChangingChunks(h heap) (followed uint64, err error) {
	fastSizes := a.fastSizes()
	for address := h.firstChunk; address+minChunkSize <= h.End; {
		c, err := a.chunkAt(h, address)
		if err == nil && c.Size() == 0 {
			// A long chunk may have grown before its end was read, and this reads its start anew.
			c, err = a.chunkAt(h, address)
		}
		switch {
		case err != nil:
		case c.Size() == 0:
			address, err = a.findRun(h, address+headerSize)
		case c.isLast && h.Holds(a.top()):
			a.noteTop(c.span)
		case c.isFree:
			a.noteFree(h, c.span)
		default:
			a.classes.addLive(c.Size(), 1)
			if fastSizes>>(c.Size()/headerSize)&1 != 0 {
				err = a.noteSuspect(h, address, c.Size())
			}
		}
		if err != nil {
			return 0, err
		}
		followed, address = followed+c.Size(), address+c.Size()
	}
	return followed, h.LookUpTo(h.End)
}

// chunk is one that the header after it bears out.
type chunk struct {
	span
	isFree, isLast bool
}

// chunkAt returns the chunk at an address, or an empty one if there seems to be none.
func (a *arena) chunkAt(h heap, address uint64) (chunk, error) {
	size, _, err := a.headerAt(h, address)
	end := address + size
	switch {
	case size == 0:
		return chunk{}, err
	case end+minChunkSize > h.End:
		// The top chunk ends with a page, also if the heap has grown since. A full heap ends with a fence.
		if end%target.PageSize != 0 && (end > h.End || h.Holds(a.top())) {
			return chunk{}, nil
		}
		return chunk{span: span{Start: address, End: min(end, h.End)}, isLast: true}, h.LookUpTo(h.End)
	}
	nextSize, isInUse, err := a.headerAt(h, end)
	if isFence := end+2*minChunkSize > h.End; err != nil || nextSize == 0 && !isFence {
		return chunk{}, err
	}
	return chunk{span: span{Start: address, End: end}, isFree: !isInUse}, nil
}

// headerAt returns a size of 0 for what cannot be a header.
func (a *arena) headerAt(h heap, address uint64) (size uint64, isPreviousInUse bool, err error) {
	_, sizeAndFlags, err := h.Pair(address)
	if err != nil {
		if errors.As(err, new(allocator.Damage)) {
			err = nil // its page was given back
		}
		return 0, false, err
	}
	size = sizeAndFlags &^ flagBits
	isForeign := sizeAndFlags&(wordSize|isMmapped) != 0 || a.isMain && sizeAndFlags&inOtherArena != 0
	if isForeign || size < minChunkSize || size > h.End-address+growthSlack {
		size = 0
	}
	return size, sizeAndFlags&previousInUse != 0, nil
}

// findRun returns the first address from start on where chunks follow each other, or the heap's end.
func (a *arena) findRun(h heap, start uint64) (uint64, error) {
	for ; start+minChunkSize <= h.End; start += headerSize {
		if err := errors.Join(h.LookUpTo(start+headerSize), a.walk.Advance(headerSize)); err != nil {
			return 0, err
		}
		if h.StateAt(start) == target.Absent {
			start = allocator.AlignDown(start, target.PageSize) + target.PageSize - headerSize
			continue
		}
		for address, count := start, 1; ; count++ {
			c, err := a.chunkAt(h, address)
			if err != nil || c.Size() > 0 && (count == convincingRun || c.End+minChunkSize > h.End) {
				return start, err
			}
			if c.Size() == 0 {
				break
			}
			address = c.End
		}
	}
	return h.End, nil
}

// guessFastbins takes a chunk to be in a fastbin if it leads to another of its size, since the heads
// of the lists have moved on. A program's own pointers lead past a chunk's header.
func (a *arena) guessFastbins() error {
	index := newSuspectIndex(a.suspects)
	for i := range a.suspects {
		if s := &a.suspects[i]; index.find(s.link|s.addressAndBin%headerSize) != nil {
			s.link = visited
		}
		if err := a.walk.Advance(headerSize); err != nil {
			return err
		}
	}
	return a.mergeVisited()
}
