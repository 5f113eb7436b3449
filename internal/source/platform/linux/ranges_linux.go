package linux

import (
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/format/mapped"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/live"
)

// PlaceRanges cuts the address ranges of a process's nodes at the edges of its
// mappings, gives each piece its category, and measures how much is resident.
// It uses nothing of the Group, so it can run while the polls go on.
func (*Group) PlaceRanges(proc model.ProcessInfo, process *model.ProcessSample) {
	isOpen := func(r model.Range) bool { return r != model.NotResident(r.Size) }
	if !slices.ContainsFunc(process.Nodes, func(n model.Node) bool { return slices.ContainsFunc(n.Ranges, isOpen) }) {
		return
	}
	m := &member{tid: proc.PID, dir: procDir(proc.PID)}
	maps := process.Maps
	if len(maps) == 0 {
		var f files
		maps, _ = f.readMaps(m.dir+"/maps", nil)
		objects := newObjectTable()
		objects.findMapped(&f, m, maps)
		mapped.Assign(maps, nil)
	}
	if len(maps) == 0 {
		return
	}
	pages, err := live.OpenPagemap(m.tid)
	if err != nil {
		return
	}
	defer pages.Close()
	meter := &rangeMeter{pages: pages}

	// The source may still hold the nodes that it gave us.
	process.Nodes = slices.Clone(process.Nodes)
	for i := range process.Nodes {
		var placed []model.Range
		for _, span := range process.Nodes[i].Ranges {
			placed = placeRange(placed, span, maps, meter)
		}
		process.Nodes[i].Ranges = placed
	}
}

func placeRange(placed []model.Range, span model.Range, maps []model.Mapping, meter *rangeMeter) []model.Range {
	start, end := span.Start, span.Start+min(span.Size, ^span.Start)
	next := sort.Search(len(maps), func(i int) bool { return maps[i].End() > start })
	for start < end {
		piece := model.Range{Start: start, Size: end - start, Resident: model.Known(0)}
		switch {
		case next == len(maps):
		case maps[next].Start > start:
			piece.Size = min(end, maps[next].Start) - start
		default:
			piece.Size = min(end, maps[next].End()) - start
			piece.Category = maps[next].Category
			piece.Resident = meter.resident(start, piece.Size)
			next++
		}
		placed = append(placed, piece)
		start += piece.Size
	}
	return placed
}

// rangeMeter measures the ranges of one process, up to target.MaxResidentSpan of addresses in all.
type rangeMeter struct {
	pages  target.Pages
	walked uint64
}

func (m *rangeMeter) resident(start, size uint64) model.Amount {
	m.walked += size
	if m.walked > target.MaxResidentSpan {
		return model.Amount{}
	}
	return target.Resident(m.pages, start, size)
}
