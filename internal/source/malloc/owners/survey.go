// Package owners divides the memory of a process among those who mapped it. It lays what the heap
// profiler has seen of the address space over the kernel's mappings, which may each have been merged
// from several, and measures every piece.
package owners

import (
	"sort"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/target"
)

// maxGuardBytes is the largest guard that is expected below a thread's stack.
const maxGuardBytes = 1 << 20

// kind says whose a piece is.
type kind uint8

const (
	unseen     kind = iota // nobody was seen to map it
	unnamed                // the program mapped it, with no stack
	programs               // the program mapped it, at a site
	static                 // a module's variables that start as zeros
	objects                // an arena of an interpreter, whose blocks have stacks of their own
	allocators             // malloc's, for blocks of any size
	largeBlock             // malloc's, for one block
	stack                  // a thread's, which libc mapped
)

// owner is what the pages of a piece have in common.
type owner struct {
	kind kind
	site tracker.Site // for programs
	path string       // of the module, for static
	// isLazy is true if some may have been given up with MADV_FREE.
	isLazy bool
}

// piece is the part of one mapping that has one owner.
type piece struct {
	wire.Span
	owner
	mapping int // its place among the mappings
	amounts
}

// Static is the variables of a module that start as zeros, and so have anonymous pages.
type Static struct {
	wire.Span
	Path string
}

// Subject is a process in a detailed dump.
type Subject struct {
	Maps   []model.Mapping
	Layout *tracker.Layout
	// Statics are in the order of their addresses.
	Statics []Static
	// SeenFromStart is true if all that the program has mapped is in Layout.
	SeenFromStart bool
	// Pages is called if a mapping has several owners. Where it returns nil, their parts are estimated.
	Pages func() target.Pages
}

// Survey is the memory of a process, piece by piece.
type Survey struct {
	Subject
	pieces []piece // in the order of their addresses
	// Sites lists those with memory, and Resident has the process's share of it.
	Sites    []tracker.Site
	Resident map[tracker.Site]int64
	// Density is how much of each owner's addresses were resident.
	Density Density
}

// NewSurvey measures a process. before is from its last survey, and may be nil.
func NewSurvey(subject Subject, before Density) *Survey {
	s := &Survey{Subject: subject, Resident: map[tracker.Site]int64{}}
	for i := range s.Maps {
		if m := &s.Maps[i]; amountsOf(m) != (amounts{}) || !isPrivate(m) {
			s.divide(i)
		}
	}
	s.findUnseen()
	meter := meter{open: subject.Pages, before: before}
	for rest := s.pieces; len(rest) > 0; {
		count := sort.Search(len(rest), func(i int) bool { return rest[i].mapping != rest[0].mapping })
		meter.measure(&s.Maps[rest[0].mapping], rest[:count])
		rest = rest[count:]
	}
	s.Density = densityOf(s.pieces)
	for i := range s.pieces {
		if p := &s.pieces[i]; p.kind == programs && p.share > 0 {
			if s.Resident[p.site] == 0 {
				s.Sites = append(s.Sites, p.site)
			}
			s.Resident[p.site] += p.share
		}
	}
	return s
}

// add appends the piece of a mapping from start to end, unless that is empty.
func (s *Survey) add(mapping int, start, end uint64, o owner) {
	last := len(s.pieces) - 1
	switch {
	case start >= end:
	case last >= 0 && s.pieces[last].mapping == mapping && s.pieces[last].owner == o:
		s.pieces[last].Size += end - start
	default:
		s.pieces = append(s.pieces, piece{Span: wire.Span{Start: start, Size: end - start}, owner: o, mapping: mapping})
	}
}

// divide appends the pieces of a mapping.
func (s *Survey) divide(mapping int) {
	m := &s.Maps[mapping]
	at := m.Start
	for region := range s.Layout.Within(wire.Span{Start: m.Start, Size: m.Size}) {
		o := owner{kind: programs, site: region.Site, isLazy: region.Traits&wire.Lazy != 0 && m.LazyFree > 0}
		switch {
		case region.Traits&wire.ByAllocator != 0:
			o.kind, o.site = allocators, nil
		case region.Traits&wire.OfObjects != 0:
			o.kind, o.site = objects, nil
		case region.Site == nil:
			o.kind = unnamed
		}
		start := region.Start
		if region.Traits&wire.GrowsDown != 0 && at == m.Start {
			start = at
		}
		s.divideUnseen(mapping, at, start)
		s.add(mapping, start, region.End(), o)
		at = region.End()
	}
	s.divideUnseen(mapping, at, m.End())
}

// divideUnseen appends the pieces of a range that the loader or libc has mapped, as far as is known.
func (s *Survey) divideUnseen(mapping int, at, end uint64) {
	switch category := s.Maps[mapping].Category; {
	case at == end:
		return
	case category == model.CategoryMalloc:
		s.add(mapping, at, end, owner{kind: allocators})
		return
	case category != model.CategoryAnonymous:
		s.add(mapping, at, end, owner{})
		return
	}
	if i, last := wire.Overlapping(s.Statics, wire.Span{Start: at, Size: 1}); i < last {
		to := min(s.Statics[i].End(), end)
		s.add(mapping, at, to, owner{kind: static, path: s.Statics[i].Path})
		at = to
	}
	first, last := wire.Overlapping(s.Layout.Large, wire.Span{Start: at, Size: end - at})
	for _, block := range s.Layout.Large[first:last] {
		from := min(max(at, block.Start&-target.PageSize), end)
		to := max(from, min(end, (block.End()+target.PageSize-1)&-target.PageSize))
		s.add(mapping, at, from, owner{})
		s.add(mapping, from, to, owner{kind: largeBlock})
		at = to
	}
	s.add(mapping, at, end, owner{})
}

// pieceAt returns the piece that holds an address, or nil.
func (s *Survey) pieceAt(address uint64) *piece {
	if i, last := wire.Overlapping(s.pieces, wire.Span{Start: address, Size: 1}); i < last {
		return &s.pieces[i]
	}
	return nil
}

// findUnseen tells libc's own mappings by what is in them: a block of malloc's, or else a guard below.
// After an attach they cannot be told from what the program had mapped before.
func (s *Survey) findUnseen() {
	if !s.SeenFromStart {
		return
	}
	for _, address := range s.Layout.Small {
		if p := s.pieceAt(address); p != nil && p.kind == unseen && s.isAnonymous(p) {
			p.kind = allocators
		}
	}
	for i := range s.pieces {
		p := &s.pieces[i]
		if p.kind != unseen || p.mapping == 0 || !s.isAnonymous(p) {
			continue
		}
		if guard := &s.Maps[p.mapping-1]; guard.Perms == 0 && guard.End() == p.Start && guard.Size <= maxGuardBytes {
			p.kind = stack
		}
	}
}

func (s *Survey) isAnonymous(p *piece) bool {
	return s.Maps[p.mapping].Category == model.CategoryAnonymous
}

// Regions returns the addresses of malloc and of stacks whose mappings do not say so.
func (s *Survey) Regions() (regions []source.Region) {
	for i := range s.pieces {
		switch p := &s.pieces[i]; {
		case !s.isAnonymous(p):
		case p.kind == allocators || p.kind == largeBlock:
			regions = append(regions, source.Region{Start: p.Start, Size: p.Size, Category: model.CategoryMalloc})
		case p.kind == stack:
			regions = append(regions, source.Region{Start: p.Start, Size: p.Size, Category: model.CategoryStacks})
		}
	}
	return regions
}

// Malloc is the memory of the allocator.
type Malloc struct {
	// Pooled is where it keeps blocks together, in the order of addresses. Resident is the memory
	// there, with swapped pages and those that other processes share.
	Pooled   []wire.Span
	Resident int64
	// Apart is the live bytes of the large blocks that lie elsewhere, and Untouched what is not resident of them.
	Apart, Untouched int64
}

// Malloc returns the memory of the allocator.
func (s *Survey) Malloc() (found Malloc) {
	var inLarge int64
	for i := range s.pieces {
		if p := &s.pieces[i]; p.kind == allocators {
			found.Pooled, found.Resident = append(found.Pooled, p.Span), found.Resident+p.whole
		} else if p.kind == largeBlock {
			inLarge += p.whole
		}
	}
	for _, block := range s.Layout.Large {
		p := s.pieceAt(block.Start)
		if p == nil || p.kind != allocators {
			found.Apart += block.Weight
		}
		if p == nil || p.kind == largeBlock {
			found.Untouched += int64(block.Size)
		}
	}
	found.Untouched = max(0, found.Untouched-inLarge)
	return found
}

// Holds reports whether an address is among those where blocks are kept together.
func (m *Malloc) Holds(address uint64) bool {
	first, last := wire.Overlapping(m.Pooled, wire.Span{Start: address, Size: 1})
	return first < last
}
