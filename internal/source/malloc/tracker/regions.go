package tracker

import (
	"slices"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// mapping is one call of mmap. It counts as freed once all of it is.
type mapping struct {
	site *site
	left uint64
}

// region is a part of a mapping that is still there.
type region struct {
	wire.Span
	of *mapping
}

type regions struct {
	sorted []region
	// moving holds, for each thread inside mremap, the regions that it took away.
	moving map[uint32][]region
}

// cut removes a span, and returns the parts of regions that lay in it.
func (r *regions) cut(span wire.Span) (removed []region) {
	first, last := wire.Overlapping(r.sorted, span)
	var kept []region
	for _, old := range r.sorted[first:last] {
		start, end := max(old.Start, span.Start), min(old.End(), span.End())
		removed = append(removed, region{wire.Span{Start: start, Size: end - start}, old.of})
		if old.Start < start {
			kept = append(kept, region{wire.Span{Start: old.Start, Size: start - old.Start}, old.of})
		}
		if end < old.End() {
			kept = append(kept, region{wire.Span{Start: end, Size: old.End() - end}, old.of})
		}
	}
	r.sorted = slices.Replace(r.sorted, first, last, kept...)
	return removed
}

func (h *Heap) applyToRegions(event *wire.Event) {
	span := wire.Span{Start: event.Address, Size: event.Size}
	if span.End() <= span.Start {
		return
	}
	moved := h.regions.moving[event.Thread]
	switch event.Kind {
	case wire.Map:
		h.addMapping(event, span)
	case wire.Unmap:
		h.unmap(span)
	case wire.Remapping:
		if h.regions.moving == nil || len(h.regions.moving) >= maxRegions {
			h.regions.moving = map[uint32][]region{}
		}
		h.regions.moving[event.Thread] = h.unmap(span)
	case wire.RemapFailed:
		delete(h.regions.moving, event.Thread)
		for _, part := range moved {
			h.unmap(part.Span)
			h.changeMapping(part.of, int64(part.Size))
			h.insert(part)
		}
	case wire.Remapped:
		delete(h.regions.moving, event.Thread)
		// A mapping of a file was not recorded, and is not once it has moved.
		if len(moved) > 0 {
			h.addMapping(event, span)
		}
	}
}

func (h *Heap) addMapping(event *wire.Event, span wire.Span) {
	h.unmap(span)
	if h.Paused {
		return
	}
	s := h.siteOf(event, true)
	if s == nil || span.Size > maxBlockBytes || len(h.regions.sorted) >= maxRegions {
		h.Lost++
		return
	}
	tally := s.edit(h.tracker.era)
	tally.allocatedBytes += int64(span.Size)
	tally.allocatedCount += oneBlock
	h.insert(region{span, &mapping{s, span.Size}})
}

// insert adds a region at addresses that are free.
func (h *Heap) insert(r region) {
	index, _ := wire.Overlapping(h.regions.sorted, r.Span)
	h.regions.sorted = slices.Insert(h.regions.sorted, index, r)
	h.setCounted(true)
	h.mapped += int64(r.Size)
	h.tracker.grow(int64(r.Size))
}

func (h *Heap) unmap(span wire.Span) []region {
	removed := h.regions.cut(span)
	for _, part := range removed {
		h.changeMapping(part.of, -int64(part.Size))
		h.mapped -= int64(part.Size)
		h.shrink(int64(part.Size))
	}
	return removed
}

// changeMapping records that some of a mapping went, or came back.
func (h *Heap) changeMapping(m *mapping, bytes int64) {
	var freedCount int64
	if m.left == 0 {
		freedCount = -oneBlock
	}
	m.left += uint64(bytes)
	if m.left == 0 {
		freedCount = oneBlock
	}
	m.site.free(h.tracker.era, -bytes, freedCount)
}
