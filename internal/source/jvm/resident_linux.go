package jvm

import (
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/jvm/hotspot"
)

// resident is what the mappings say of the JVM's parts. It is known in a detailed
// dump, and includes what is in swap.
type resident struct {
	heap, code, archive model.Amount
	regions             []source.Region
}

// isHeapFile recognises the shared memory in which ZGC keeps the heap.
func isHeapFile(m *model.Mapping) bool { return strings.HasPrefix(m.Path, "/memfd:java_heap") }

func heapFile(maps []model.Mapping) model.FileID {
	for i := range maps {
		if isHeapFile(&maps[i]) {
			return maps[i].File
		}
	}
	return model.FileID{}
}

// measure works without structs too, and then knows less.
func measure(maps []model.Mapping, structs *hotspot.Structs) (r resident) {
	var heap, code hotspot.Span
	if structs != nil {
		heap, code = structs.Heap(), structs.Code()
		r.regions = stackRegions(maps, structs.Stacks())
	}
	add := func(sum *model.Amount, bytes int64) { *sum = model.Known(sum.OrZero() + bytes) }
	for i := range maps {
		m := &maps[i]
		own := m.Anonymous + m.Swap
		switch {
		case isHeapFile(m):
			add(&r.heap, m.PSS) // it maps each page up to three times
			continue
		case heap.Overlap(m.Start, m.End()) > m.Size/2:
			add(&r.heap, own)
		case code.Overlap(m.Start, m.End()) > m.Size/2:
			add(&r.code, own)
		case strings.HasSuffix(m.Path, ".jsa"):
			add(&r.archive, own)
			continue
		default:
			continue
		}
		r.regions = append(r.regions, source.Region{Start: m.Start, Size: m.Size, Category: model.CategoryJava})
	}
	return r
}

// stackRegions keeps the stacks that the kernel did not show, those of running threads.
func stackRegions(maps []model.Mapping, stacks []hotspot.Span) (regions []source.Region) {
	for _, stack := range stacks {
		top := stack.Start + stack.Size
		i := sort.Search(len(maps), func(i int) bool { return maps[i].End() >= top })
		if i < len(maps) && maps[i].Category == model.CategoryAnonymous && maps[i].Start >= stack.Start {
			regions = append(regions, source.Region{Start: maps[i].Start, Size: top - min(top, maps[i].Start), Category: model.CategoryStacks})
		}
	}
	return regions
}
