package tracker

import "github.com/memcensus/memcensus/internal/source/malloc/wire"

// objects are the blocks of an interpreter's own allocator. They are no part of what malloc holds, and
// a fork hands none down: they stay in the profile of the process that made them.
type objects struct {
	blocks blockTable
	bytes  int64
	count  int
}

func (h *Heap) allocateObject(event *wire.Event) {
	if b, bytes, ok := h.admit(event, ofObjects); ok {
		h.holdObject(b, bytes)
	}
}

func (h *Heap) holdObject(b block, bytes int64) {
	h.releaseObject(h.objects.blocks.put(b))
	h.setCounted(true)
	h.tracker.blocks++
	h.objects.count++
	h.objects.bytes += bytes
	h.tracker.grow(bytes)
}

func (h *Heap) releaseObject(b block) {
	if b.address == 0 {
		return
	}
	bytes, count := h.tracker.weigh(b.size)
	h.sites.all[b.site].free(h.tracker.era, bytes, count)
	h.tracker.blocks--
	h.objects.count--
	h.objects.bytes -= bytes
	h.shrink(bytes)
}
