package owners

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/tracker"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// Charge is the part of an owner's memory that one site has mapped. Site is nil for static data and arenas.
type Charge struct {
	model.Owner
	Site tracker.Site
}

// explained is addresses that a source accounts for, with the part of them that may be resident.
type explained struct {
	wire.Span
	density float64
	// heap is empty for a single claim or a stack.
	heap string
}

// explainedBy returns what sources have said of addresses, in their order and with no overlap.
func explainedBy(nodes []model.Node, regions []source.Region) []explained {
	var all []explained
	for _, r := range regions {
		e := explained{Span: wire.Span{Start: r.Start, Size: r.Size}, density: 1}
		if r.Category != model.CategoryStacks {
			e.heap = r.Category
		}
		all = append(all, e)
	}
	for i := range nodes {
		for _, r := range nodes[i].Ranges {
			resident := r.Resident.Or(model.Known(int64(r.Size))).OrZero()
			if r.Category != "" {
				all = append(all, explained{
					Span: wire.Span{Start: r.Start, Size: r.Size}, density: ratio(float64(resident), float64(r.Size)),
				})
			}
		}
	}
	slices.SortFunc(all, func(a, b explained) int { return cmp.Compare(a.Start, b.Start) })
	kept, reached := all[:0], uint64(0)
	for _, e := range all {
		if end := e.End(); end > max(reached, e.Start) {
			e.Start = max(e.Start, reached)
			e.Size, reached = end-e.Start, end
			kept = append(kept, e)
		}
	}
	return kept
}

// Charges returns the memory of the program's mappings that no source explains. sample has the
// mappings of the survey, with their last categories.
func (s *Survey) Charges(sample *model.ProcessSample, regions []source.Region, names *Names) (charges []Charge) {
	all := explainedBy(sample.Nodes, regions)
	indexOf, mapsForHeap := map[Charge]int{}, map[string]bool{}
	for i := range s.pieces {
		p := &s.pieces[i]
		m := &s.Maps[p.mapping]
		if p.kind != programs && p.kind != static && p.kind != objects || p.share == 0 && isPrivate(m) {
			continue
		}
		row := name{moduleName(p.path), staticData}
		switch p.kind {
		case programs:
			row = names.of(s.Layout.Stack(p.site))
		case objects:
			row = name{wellknown.Python, objectArenas}
		}
		key := Charge{model.Owner{Module: row.module, Function: row.function}, p.site}
		if !isPrivate(m) {
			key.Object = m.File
			charges = append(charges, key)
			continue
		}
		left, heap := unexplained(p, m, all)
		mapsForHeap[row.module] = mapsForHeap[row.module] || heap != ""
		if left == 0 && heap == model.CategoryMalloc && p.kind == programs {
			names.noteMallocs(s.Layout.Stack(p.site))
		}
		if left == 0 {
			continue
		}
		if category := sample.Maps[p.mapping].Category; !drawsOnAnonymous(category) {
			key.Category = category
		}
		at, found := indexOf[key]
		if !found {
			at, indexOf[key] = len(charges), len(charges)
			charges = append(charges, key)
		}
		charges[at].Bytes += int64(float64(p.share) * left)
		charges[at].Swapped += int64(float64(p.swapped) * left)
	}
	for i := range charges {
		charges[i].MapsForHeap = mapsForHeap[charges[i].Module]
	}
	return charges
}

// HiddenMalloc returns what was mapped by the calls whose memory a walk has found to be malloc's. Those are
// of an allocator that the profiler does not see, and its walk may be left out of this dump.
func (s *Survey) HiddenMalloc(names *Names) (regions []source.Region) {
	for i := range s.pieces {
		if p := &s.pieces[i]; p.kind == programs && names.isMallocs(s.Layout.Stack(p.site)) {
			regions = append(regions, source.Region{Start: p.Start, Size: p.Size, Category: model.CategoryMalloc})
		}
	}
	return regions
}

// drawsOnAnonymous reports whether the ledger counts the private pages of a category as anonymous memory.
func drawsOnAnonymous(category string) bool {
	return category == model.CategoryAnonymous || category == model.CategoryFile ||
		model.Under(category, model.CategoryShared)
}

// unexplained returns the part of a piece's memory that nothing else accounts for, and a heap that does for some.
func unexplained(p *piece, m *model.Mapping, all []explained) (left float64, heap string) {
	switch {
	case m.Category == model.CategoryMalloc:
		return 1, "" // a walk cannot tell what the program has taken with sbrk
	case m.Category == model.CategoryStacks && p.Start > m.Start:
		return 1, "" // it has been merged with the stack below it
	case m.Category == model.CategoryStacks || m.Category == model.CategoryCode:
		return 0, ""
	case !drawsOnAnonymous(m.Category):
		return 0, m.Category
	}
	var bytes float64
	first, last := wire.Overlapping(all, p.Span)
	for _, e := range all[first:last] {
		bytes += e.density * float64(min(e.End(), p.End())-max(e.Start, p.Start))
		heap = cmp.Or(heap, e.heap)
	}
	return 1 - ratio(bytes, float64(p.whole)), heap
}

// Sum adds up the charges of each owner. The result has a stable order, which keeps a recording small.
func Sum(charges []Charge) (sums []model.Owner) {
	byName := func(a, b model.Owner) int {
		return cmp.Or(cmp.Compare(a.Module, b.Module), cmp.Compare(a.Function, b.Function),
			cmp.Compare(a.Category, b.Category), cmp.Compare(a.Object.Inode, b.Object.Inode))
	}
	for _, charge := range charges {
		if at, found := slices.BinarySearchFunc(sums, charge.Owner, byName); found {
			sums[at].Bytes, sums[at].Swapped = sums[at].Bytes+charge.Bytes, sums[at].Swapped+charge.Swapped
		} else if charge.Bytes > 0 || charge.Object != (model.FileID{}) {
			sums = slices.Insert(sums, at, charge.Owner)
		}
	}
	return sums
}
