package tcmalloc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// A thread's cache has a list for each class, and a few more fields. Among those are its neighbours.
const (
	atListLength, atListBlockSize = 8, 24
	listSize                      = 32
	threadCacheSize               = maxClasses*listSize + 64
	// maxThreadCaches is more threads than the kernel allows by default.
	maxThreadCaches = 1 << 18
)

// watchCentralLists lets the pass notice that blocks have moved between threads and spans.
func (h *heap) watchCentralLists() {
	for number := 1; number < len(h.classes); number++ {
		if data, err := h.At(h.centralList(number), centralListSize); err == nil {
			h.Watch(h.centralList(number), data)
		}
	}
}

// subtractTransferCaches takes off the batches of blocks that are on their way from one thread to another.
func (h *heap) subtractTransferCaches() error {
	for number := 1; number < len(h.classes); number++ {
		address, class := h.centralList(number), h.classes[number]
		data, err := h.At(address, centralListSize)
		if err != nil {
			return err
		}
		slots := uint64(allocator.HalfWord(data, atUsedSlots))
		if slots > maxSlots || allocator.Word(data, atCentralClass) != uint64(number) {
			return allocator.Damage{What: "a broken central list", Address: address}
		}
		// Blocks may have moved between the cache and the spans since those were read. The list's own
		// counters are of the same moment as its slots.
		seen := h.slabs[number]
		beyond := allocator.Word(data, atSpanCount)*seen.perSpan - allocator.Word(data, atFreeCount) - slots*class.batch
		h.cached += h.MoveToFree(class.size, seen.handedOut-min(beyond, seen.handedOut))
	}
	return nil
}

// subtractThreadCaches takes off the blocks that threads keep for themselves. It follows every pointer
// that could lead to a cache, from the variables and from the end of each cache. That of a thread that
// has ended is harmless, since its lists are empty.
func (h *heap) subtractThreadCaches() error {
	var pending []uint64
	seen := map[uint64]bool{}
	follow := func(at, pointer uint64) {
		isEmptyList := at-pointer < spanSize
		if pointer%wordSize == 0 && len(seen) < maxThreadCaches && !isEmptyList && !h.isInSpan(pointer) &&
			h.maps.HoldsAnonymous(pointer) && !seen[pointer] {
			seen[pointer], pending = true, append(pending, pointer)
		}
	}
	// What is in swap among them is most likely the program's.
	if err := h.Words(h.all, follow); err != nil && !errors.Is(err, allocator.ErrSwapped) {
		return err
	}
	for ; len(pending) > 0; pending = pending[1:] {
		address := pending[0]
		switch data, err := h.At(address, threadCacheSize); {
		case errors.Is(err, allocator.ErrSwapped): // it may be the cache of an idle thread
			h.IsEstimate = true
		case errors.As(err, new(allocator.Damage)): // it has just been unmapped
		case err != nil:
			return err
		case h.isThreadCache(data):
			h.subtractThreadCache(address, data)
			for at := len(h.classes) * listSize; at < len(data); at += wordSize {
				follow(address+uint64(at), allocator.Word(data, at))
			}
		}
	}
	return nil
}

func (h *heap) isThreadCache(data []byte) bool {
	for number, class := range h.classes {
		if uint64(allocator.HalfWord(data, number*listSize+atListBlockSize)) != class.size {
			return false
		}
	}
	return true
}

func (h *heap) subtractThreadCache(address uint64, data []byte) {
	for number := 1; number < len(h.classes); number++ {
		h.cached += h.MoveToFree(h.classes[number].size, uint64(allocator.HalfWord(data, number*listSize+atListLength)))
	}
	h.Watch(address, data)
	h.tablePages[allocator.AlignDown(address, target.PageSize)] = true
	h.tablePages[allocator.AlignDown(address+threadCacheSize-1, target.PageSize)] = true
}
