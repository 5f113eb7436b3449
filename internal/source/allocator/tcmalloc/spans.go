package tcmalloc

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

// The record of a span.
const (
	atFirstPage, atLength = 0, 8
	atNext, atPrevious    = 16, 24
	atCounts              = 40
	spanSize              = 48

	// The counts are bit fields: the blocks handed out, the class, and where the span is.
	classShift, locationShift, locationMask = 16, 24, 3
	inUse, onFreeList, returned             = 0, 1, 2
)

// record is a span as it was read.
type record struct {
	span
	counts uint32
}

// heap is the part of a pass that reads one copy of tcmalloc.
type heap struct {
	*pass
	*variables
	// spans holds those so far, joined where they touch, and total is their size.
	spans []span
	total uint64
	// slabs has, for each class, the blocks that its spans have handed out, and how many fit into one.
	slabs [maxClasses]struct{ handedOut, perSpan uint64 }
	// tablePages are the kernel's pages in which records were found.
	tablePages map[uint64]bool
}

// addSpans counts every span that the page map leads to.
func (h *heap) addSpans() error {
	before, err := h.systemBytes()
	if err != nil {
		return err
	}
	type leaf struct{ firstPage, address uint64 }
	var leaves []leaf
	if err := h.Words(h.root, func(at, address uint64) {
		leaves = append(leaves, leaf{(at - h.root.Start) / wordSize << h.leafBits, address})
	}); err != nil {
		return err
	}
	for _, l := range leaves {
		if err := h.addLeaf(l.address, span{Start: l.firstPage, End: l.firstPage + 1<<h.leafBits}); err != nil {
			return err
		}
	}
	for _, s := range h.spans {
		h.Claim(s)
	}

	h.Forget()
	after, err := h.systemBytes()
	if missing := max(before, h.total) - min(h.total, after); h.total < before || h.total > after {
		h.Doubt(missing, allocator.Damage{What: "spans that do not add up in the page heap", Address: h.root.Start})
	}
	return err
}

// systemBytes returns what the page heap has taken from the kernel, which only grows.
func (h *heap) systemBytes() (uint64, error) {
	data, err := h.At(h.statistics, statisticsSize)
	if err != nil {
		return 0, err
	}
	h.Watch(h.statistics, data)
	return allocator.Word(data, atSystemBytes), nil
}

// addLeaf counts the spans that start in the pages that a leaf stands for.
func (h *heap) addLeaf(address uint64, pages span) error {
	leaf := span{Start: address, End: address + pages.Size()*wordSize}
	if address%wordSize != 0 || leaf.End < address {
		return allocator.Damage{What: "a broken page map", Address: h.root.Start}
	}
	var pointers []uint64
	if err := h.Words(leaf, func(_, pointer uint64) {
		if len(pointers) == 0 || pointer != pointers[len(pointers)-1] {
			pointers = append(pointers, pointer)
		}
	}); err != nil {
		return err
	}
	h.addTable(leaf)

	records, err := h.readRecords(pointers, pages)
	slices.SortFunc(records, func(a, b record) int { return cmp.Compare(a.Start, b.Start) })
	for _, r := range records {
		h.addSpan(r)
	}
	return cmp.Or(err, h.Err())
}

// readRecords returns the spans that start in some pages. The map keeps stale pointers inside large and
// free spans. They lead to records that are now another span's, or free ones, which have a link for a page.
func (h *heap) readRecords(pointers []uint64, pages span) ([]record, error) {
	slices.Sort(pointers)
	pointers = slices.Compact(pointers)
	records := make([]record, 0, len(pointers))
	var lastPage uint64
	for _, pointer := range pointers {
		data, err := h.At(pointer, spanSize)
		if err != nil {
			return nil, err
		}
		first, length := allocator.Word(data, atFirstPage), allocator.Word(data, atLength)
		if length == 0 || length >= 1<<(addressBits-h.pageShift) {
			continue
		}
		if page := allocator.AlignDown(pointer, target.PageSize); page != lastPage {
			h.tablePages[page], lastPage = true, page
		}
		if first != 0 && pages.Holds(first) {
			s := span{Start: first << h.pageShift, End: (first + length) << h.pageShift}
			records = append(records, record{s, allocator.HalfWord(data, atCounts)})
		}
	}
	return records, nil
}

// addSpan passes over a span that makes no sense, which then shows in the total.
func (h *heap) addSpan(r record) {
	last := len(h.spans) - 1
	if last >= 0 && r.Start < h.spans[last].End {
		return
	}
	handedOut, number := uint64(uint16(r.counts)), int(uint8(r.counts>>classShift))
	switch location := r.counts >> locationShift & locationMask; {
	case location == onFreeList:
		resident, shared := h.AddUnused(r.span)
		h.AddReleasable(resident, shared)
		h.Free += r.Size() - resident
	case location == returned:
		resident, _ := h.AddUnused(r.span)
		h.Free += r.Size() - resident
	case location != inUse || number >= len(h.classes) || handedOut*h.classes[number].size > r.Size():
		return
	case number == 0:
		h.AddSlab(allocator.Slab{Span: r.span, Blocks: r.span, BlockSize: r.Size(), Live: 1, IsLarge: true})
	default:
		size := h.classes[number].size
		h.slabs[number].handedOut += handedOut
		h.slabs[number].perSpan = r.Size() / size
		blocks := span{Start: r.Start, End: r.End - r.Size()%size}
		h.AddSlab(allocator.Slab{Span: r.span, Blocks: blocks, BlockSize: size, Live: handedOut})
	}
	h.total += r.Size()
	if last >= 0 && r.Start == h.spans[last].End {
		h.spans[last].End = r.End
	} else {
		h.spans = append(h.spans, r.span)
	}
}

// isInSpan reports whether an address is that of a block, or could be.
func (h *heap) isInSpan(address uint64) bool {
	i, _ := slices.BinarySearchFunc(h.spans, address+1, func(s span, end uint64) int { return cmp.Compare(s.End, end) })
	return i < len(h.spans) && h.spans[i].Holds(address)
}

// addTables counts the pages with records, and the largest variables, whose mapping stays the module's.
func (h *heap) addTables() {
	h.AddMetadata(span{Start: h.central, End: h.centralList(len(h.classes))})
	h.AddMetadata(span{Start: max(h.all.Start+classCacheSize, h.root.Start) - classCacheSize, End: h.statistics})
	for _, page := range slices.Sorted(maps.Keys(h.tablePages)) {
		h.addTable(span{Start: page, End: page + target.PageSize})
	}
}

// addTable counts the whole pages of a table.
func (h *heap) addTable(s span) {
	s = span{Start: allocator.AlignUp(s.Start, target.PageSize), End: allocator.AlignDown(s.End, target.PageSize)}
	if s.Start < s.End {
		h.AddMetadata(s)
		h.Claim(s)
	}
}
