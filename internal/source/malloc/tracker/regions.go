package tracker

import (
	"slices"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// isOpened is a trait of our own. It marks a region that has been accessible, and so keeps its site if
// it is closed and opened again.
const isOpened wire.Traits = 1 << 15

// lasting are the traits that describe a region, and not only an event.
const lasting = wire.OfObjects | wire.ByAllocator | wire.Closed | wire.OfFile | wire.GrowsDown

// maxUndoable bounds the calls that are remembered in case they fail.
const maxUndoable = 1 << 12

var everywhere = wire.Span{Size: ^uint64(0)}

// mapping is the accessible anonymous memory of one call. It counts as freed once all of it is.
type mapping struct {
	left uint64
}

// origin is how a region came to be.
type origin struct {
	// site is nil if the call has no stack. It may be that of an ancestor.
	site *site
	// counted is nil unless the region is among the mapped bytes of its site.
	counted *mapping
	traits  wire.Traits
}

// region is a range of addresses that a call of the program or of its allocator has mapped.
type region struct {
	wire.Span
	origin
}

// call names the mremap or the munmap that a thread is in. A signal handler may make one within the other.
type call struct {
	thread  uint32
	isRemap bool
}

// taken is what a call has taken away, or with stays only looked at.
type taken struct {
	from  wire.Span
	parts []region
	stays bool
}

func (h *Heap) applyToRegions(event *wire.Event) {
	span, traits := event.Mapping()
	if span.End() <= span.Start {
		return
	}
	switch event.Kind {
	case wire.Map:
		h.unmap(span)
		h.add(region{span, origin{h.siteOfMapping(event), nil, traits & lasting}})
	case wire.Unmap, wire.Remapping:
		h.take(call{event.Thread, event.Kind == wire.Remapping}, span, traits&wire.Stays != 0)
	case wire.UnmapFailed, wire.RemapFailed:
		h.putBack(h.settle(call{event.Thread, event.Kind == wire.RemapFailed}), span.Start)
	case wire.Remapped:
		h.move(event, h.settle(call{event.Thread, true}))
	case wire.Open:
		h.open(event, span)
	case wire.Close:
		h.close(span)
	case wire.Advise:
		h.advise(span, traits)
	}
}

// siteOfMapping returns the row for an event, or nil if it gets none.
func (h *Heap) siteOfMapping(event *wire.Event) *site {
	if _, traits := event.Mapping(); h.Paused || traits&wire.Stackless != 0 {
		return nil
	}
	s := h.siteOf(event, ofMappings)
	if s == nil {
		h.Lost++
	}
	return s
}

// add enters the regions of one call, at addresses that are free.
func (h *Heap) add(regions ...region) {
	var counted *mapping
	for i, r := range regions {
		if r.Size > maxRegionBytes || h.regions.count >= maxRegions {
			h.Lost++
			continue
		}
		r.counted = nil
		if r.traits&wire.Closed == 0 {
			r.traits |= isOpened
		}
		if r.traits&(wire.Closed|wire.OfFile) == 0 && h.sites.has(r.site) && r.Size <= maxBlockBytes {
			tally := r.site.edit(h.tracker.era)
			if counted == nil || regions[i-1].site != r.site {
				counted = &mapping{}
				tally.allocatedCount += oneBlock
			}
			tally.allocatedBytes += int64(r.Size)
			counted.left += r.Size
			r.counted = counted
		}
		h.insert(r)
	}
}

// insert adds a region at addresses that are free, and leaves the counters of its site alone.
func (h *Heap) insert(r region) {
	h.regions.insert(r)
	if !h.sites.has(r.site) {
		return
	}
	r.site.spanned += int64(r.Size)
	if r.counted != nil {
		h.setCounted(true)
		h.mapped += int64(r.Size)
		h.tracker.grow(int64(r.Size))
	}
}

// cut is the reverse of insert.
func (h *Heap) cut(span wire.Span) []region {
	removed := h.regions.cut(span)
	for _, part := range removed {
		if !h.sites.has(part.site) {
			continue
		}
		part.site.spanned -= int64(part.Size)
		if part.counted != nil {
			h.mapped -= int64(part.Size)
			h.shrink(int64(part.Size))
		}
	}
	return removed
}

func (h *Heap) unmap(span wire.Span) []region {
	removed := h.cut(span)
	for _, part := range removed {
		h.recount(part, -int64(part.Size))
	}
	return removed
}

// recount records that a part of a mapping went, or came back. What a fork has handed down stays in the
// counters of the process that mapped it.
func (h *Heap) recount(part region, bytes int64) {
	m := part.counted
	if m == nil || !h.sites.has(part.site) {
		return
	}
	var freedCount int64
	if m.left == 0 {
		freedCount = -oneBlock
	}
	m.left += uint64(bytes)
	if m.left == 0 {
		freedCount = oneBlock
	}
	part.site.free(h.tracker.era, -bytes, freedCount)
}

// take applies the start of a call that may yet fail.
func (h *Heap) take(c call, span wire.Span, stays bool) {
	if h.undoable == nil || len(h.undoable) >= maxUndoable {
		h.undoable = map[call]taken{}
	}
	if stays {
		h.undoable[c] = taken{span, slices.Collect(h.regions.within(span)), true}
	} else {
		h.undoable[c] = taken{span, h.unmap(span), false}
	}
}

func (h *Heap) settle(c call) taken {
	t := h.undoable[c]
	delete(h.undoable, c)
	return t
}

func (h *Heap) putBack(t taken, start uint64) {
	if t.stays || t.from.Start != start {
		return
	}
	for _, part := range t.parts {
		h.unmap(part.Span)
		h.recount(part, int64(part.Size))
		h.insert(part)
	}
}

// move ends an mremap, whose caller becomes the owner. The last part is the one that has grown.
func (h *Heap) move(event *wire.Event, t taken) {
	span, traits := event.Mapping()
	h.unmap(span)
	if len(t.parts) == 0 {
		// Nobody saw this being mapped, so it may be a file.
		h.add(region{span, origin{h.siteOfMapping(event), nil, traits&lasting | wire.OfFile}})
		return
	}
	owner := h.siteOfMapping(event)
	var moved []region
	for _, part := range t.parts {
		offset := part.Start - t.from.Start
		if offset >= span.Size {
			break
		}
		if part.End() == t.from.End() || part.Size > span.Size-offset {
			part.Size = span.Size - offset
		}
		part.Start, part.site = span.Start+offset, owner
		moved = append(moved, part)
	}
	h.add(moved...)
}

// where returns the parts of regions in a span that pass a test of their traits.
func (h *Heap) where(span wire.Span, passes func(wire.Traits) bool) (parts []region) {
	for part := range h.regions.within(span) {
		if passes(part.traits) {
			parts = append(parts, part)
		}
	}
	return parts
}

// open gives a reservation to whoever first makes it accessible. Memory that nobody was seen to map, such
// as malloc's, stays what it is.
func (h *Heap) open(event *wire.Event, span wire.Span) {
	parts := h.where(span, func(t wire.Traits) bool { return t&(wire.Closed|wire.ByAllocator) == wire.Closed })
	for i := range parts {
		part := &parts[i]
		h.cut(part.Span)
		part.traits &^= wire.Closed
		if part.traits&isOpened == 0 {
			part.site = h.siteOfMapping(event)
		}
	}
	h.add(parts...)
}

// close takes a span off the mapped bytes. Its pages may well stay, and so do their owners.
func (h *Heap) close(span wire.Span) {
	for _, part := range h.where(span, func(t wire.Traits) bool { return t&(wire.Closed|wire.ByAllocator) == 0 }) {
		h.unmap(part.Span)
		part.traits |= wire.Closed
		h.add(part)
	}
}

func (h *Heap) advise(span wire.Span, advice wire.Traits) {
	advised := func(t wire.Traits) wire.Traits {
		if advice&wire.DoFork != 0 {
			return t &^ wire.DontFork
		}
		return t | advice&(wire.Lazy|wire.DontFork)
	}
	h.hasUnforked = h.hasUnforked || advice&wire.DontFork != 0
	for _, part := range h.where(span, func(t wire.Traits) bool { return advised(t) != t }) {
		if h.regions.count >= maxRegions {
			return
		}
		h.cut(part.Span)
		part.traits = advised(part.traits)
		h.insert(part)
	}
}

// inheritRegions gives a child the address space of its parent.
func (h *Heap) inheritRegions(parent *Heap) {
	h.regions = parent.regions.fork()
	if parent.hasUnforked {
		for _, part := range h.where(everywhere, func(t wire.Traits) bool { return t&wire.DontFork != 0 }) {
			h.regions.cut(part.Span)
		}
	}
}
