package jvm

import (
	"errors"
	"sort"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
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

// measure sums the mappings by the JVM's parts. If it cannot read where those are, it returns what
// the mappings' names tell, and an error.
func (v *vm) measure(maps []model.Mapping) (r resident, err error) {
	err = v.layout.Update(v.target, maps, errors.Is(v.countersErr, hotspot.ErrStarting))
	heap, code := v.layout.Heap, v.layout.Code
	r.regions = stackRegions(maps, v.layout.Stacks)
	areTablesKnown := true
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
			areTablesKnown = areTablesKnown && bytes.IsKnown()
			if bytes.OrZero() > 0 {
				add(&r.tables, bytes.OrZero())
			}
			if !isWhole {
				continue
			}
		}
		r.regions = append(r.regions, source.Region{Start: m.Start, Size: m.Size, Category: wellknown.Java})
	}
	if !areTablesKnown {
		r.tables = model.Amount{}
	}
	return r, err
}

// inTables returns what a mapping holds of the collector's tables, and whether that is all of it.
// The kernel may have merged a table with its neighbour, and then its pages are counted one by one.
func (v *vm) inTables(m *model.Mapping) (bytes model.Amount, isWhole bool) {
	var covered uint64
	for _, table := range v.layout.Tables {
		covered += table.Overlap(m.Start, m.End())
	}
	own := m.Anonymous + m.Swap
	switch {
	case own == 0 || covered == 0 || m.Category != model.CategoryAnonymous:
		return model.Known(0), false
	case covered == m.Size:
		return model.Known(own), true
	}
	memory, err := v.target.OpenMemory()
	if err != nil {
		return model.Amount{}, false
	}
	defer memory.Close()
	var sum int64
	for _, table := range v.layout.Tables {
		resident, known := target.Resident(memory, max(m.Start, table.Start), table.Overlap(m.Start, m.End())).Get()
		if !known {
			return model.Amount{}, false
		}
		sum += resident
	}
	return model.Known(min(sum, own)), false
}

// stackRegions returns the stacks that are not yet known as such, which are those of running threads.
func stackRegions(maps []model.Mapping, stacks []hotspot.Span) (regions []source.Region) {
	for _, stack := range stacks {
		top := stack.Start + stack.Size
		i := sort.Search(len(maps), func(i int) bool { return maps[i].End() >= top })
		if i < len(maps) && maps[i].Category == model.CategoryAnonymous && maps[i].Start >= stack.Start {
			start := maps[i].Start
			regions = append(regions, source.Region{
				Start: start, Size: top - min(top, start), Category: model.CategoryStacks,
			})
		}
	}
	return regions
}
