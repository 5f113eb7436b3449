package tracker

import (
	"cmp"
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// Site stands for a row of the mmap heap, of this process or of one that it was forked from.
type Site = *site

// Region is a range of addresses that the program or its allocator was seen to map.
type Region struct {
	wire.Span
	// Site is nil for the allocator's, and if tracking was off.
	Site   Site
	Traits wire.Traits
}

// LargeBlock is a live block that may have a mapping of its own. Weight is the bytes that it stands for.
type LargeBlock struct {
	wire.Span
	Weight int64
}

// Layout is an address space at one moment. It needs no lock.
type Layout struct {
	// Large is in the order of addresses.
	Large []LargeBlock
	// Small holds addresses at which malloc has put other blocks, in any order. There is at least one in
	// each run of pages with recorded blocks.
	Small []uint64

	regions regionList
	name    func(*agent.Stack) *model.Stack
}

// Layout returns the address space as it stands.
func (h *Heap) Layout() *Layout {
	l := &Layout{regions: h.regions.fork(), name: h.tracker.stacks.Namer()}
	for b := range h.blocks.hashed.all() {
		if b.size < largeBytes {
			l.Small = append(l.Small, b.address)
			continue
		}
		weight, _ := h.tracker.weigh(b.size)
		l.Large = append(l.Large, LargeBlock{wire.Span{Start: b.address, Size: uint64(b.size)}, weight})
	}
	slices.SortFunc(l.Large, func(a, b LargeBlock) int { return cmp.Compare(a.Start, b.Start) })
	if h.blocks.shadow != nil {
		l.Small = slices.AppendSeq(l.Small, h.blocks.shadow.runs())
	}
	return l
}

// Within yields the parts of regions that lie in a span, in the order of their addresses.
func (l *Layout) Within(span wire.Span) iter.Seq[Region] {
	return func(yield func(Region) bool) {
		for r := range l.regions.within(span) {
			if !yield(Region{r.Span, r.site, r.traits &^ isOpened}) {
				return
			}
		}
	}
}

// Stack returns the named stack of a site, which may take long.
func (l *Layout) Stack(s Site) *model.Stack { return l.name(s.stack) }

// Measured keeps the resident bytes of each site, for the profiles of moments that cannot be measured.
func (h *Heap) Measured(resident map[Site]int64) {
	for _, s := range h.sites.all {
		if !s.isMapped() {
			continue
		}
		if bytes, found := resident[s]; found || s.resident.IsKnown() {
			s.resident, s.mostResident = model.Known(bytes), max(s.mostResident, bytes)
		}
	}
}

// AtMost returns bytes, or what is still mapped of a site's regions if that is known to be less.
func (h *Heap) AtMost(s Site, bytes int64) int64 {
	if !h.sites.has(s) {
		return bytes
	}
	return min(bytes, s.spanned)
}
