package jvm

import (
	"errors"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

// resident is what the mappings say of the JVM's parts. It is known in a detailed
// dump, and includes what is in swap.
type resident struct {
	heap, code, tables, archive model.Amount
	regions                     []source.Region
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
func (v *vm) measure(maps []model.Mapping) (r resident) {
	var heap, code hotspot.Span
	if v.structs != nil {
		heap, code = v.structs.Heap(), v.structs.Code()
		r.regions = stackRegions(maps, v.structs.Stacks())
		if v.tables == nil && !errors.Is(v.countersErr, hotspot.ErrStarting) {
			v.tables = v.structs.Tables()
		}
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
			bytes, isWhole := v.inTables(m)
			if bytes > 0 {
				add(&r.tables, bytes)
			}
			if !isWhole {
				continue
			}
		}
		r.regions = append(r.regions, source.Region{Start: m.Start, Size: m.Size, Category: wellknown.Java})
	}
	return r
}

// inTables returns what a mapping holds of the collector's tables, and whether that is all of it.
func (v *vm) inTables(m *model.Mapping) (bytes int64, isWhole bool) {
	own := m.Anonymous + m.Swap
	if own == 0 || m.Category != model.CategoryAnonymous {
		return 0, false
	}
	var covered uint64
	for _, table := range v.tables {
		covered += table.Overlap(m.Start, m.End())
	}
	if covered == m.Size {
		return own, true
	}
	for _, table := range v.tables {
		if size := table.Overlap(m.Start, m.End()); size > 0 {
			bytes += countResident(v.pid, max(m.Start, table.Start), size)
		}
	}
	return min(bytes, own), false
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
