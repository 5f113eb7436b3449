package allocator

import (
	"cmp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// heap is the usage of one allocator.
type heap struct {
	name string
	Usage
}

// describe returns the nodes, size classes and regions of a process's heaps. The sizes are repeated as
// entries, because a heap profiler may have given these paths sizes of its own.
func describe(heaps []heap) (result source.Result) {
	slices.SortStableFunc(heaps, func(a, b heap) int { return cmp.Compare(b.Resident(), a.Resident()) })
	var sum Usage
	var names []string
	for _, h := range heaps {
		sum.Add(h.Usage)
		names = append(names, h.name)
		for _, class := range h.Classes {
			class.Allocator = h.name
			result.SizeClasses = append(result.SizeClasses, class)
		}
		result.Regions = append(result.Regions, regions(h.Mapped)...)
	}
	root := model.NewNode(model.CategoryMalloc, model.Amount{},
		model.TextEntry(model.AllocatorEntry, strings.Join(names, ", ")))
	if sum.IsEstimate {
		root.Entries = append(root.Entries, model.TextEntry(model.EstimateEntry, "the heap was in use during the walk"))
	}
	live := model.NewNode(model.MallocLive, model.Known(int64(sum.Live)),
		model.BytesEntry("allocated_size", sum.Live),
		model.BytesEntry(model.ResidentEntry, sum.Live-sum.Untouched))
	if sum.Untouched > 0 {
		live.Ranges = []model.Range{model.NotResident(sum.Untouched)}
	}
	mostFree := slices.MaxFunc(heaps, func(a, b heap) int { return cmp.Compare(a.FreeResident, b.FreeResident) })
	result.Nodes = []model.Node{root, live, freeNode(sum, mostFree.Advice)}
	if sum.Metadata > 0 {
		result.Nodes = append(result.Nodes, model.NewNode(model.MallocMetadata, model.Known(int64(sum.Metadata))))
	}
	for i := range result.Nodes {
		for _, h := range heaps {
			result.Nodes[i].Entries = append(result.Nodes[i].Entries, h.Entries[result.Nodes[i].Path]...)
		}
	}
	return result
}

func freeNode(sum Usage, advice Advice) model.Node {
	free := model.NewNode(model.MallocFree, model.Known(int64(sum.FreeResident)),
		model.BytesEntry("free_size", sum.Free),
		model.BytesEntry(model.ResidentEntry, sum.FreeResident),
		model.BytesEntry(model.TrimSharedEntry, sum.ReleasableShared),
		model.BytesEntry(model.TrimEntry, sum.Releasable),
		model.TextEntry(model.TrimWithEntry, advice.Release))
	if sum.Stranded > 0 {
		free.Entries = append(free.Entries,
			model.BytesEntry(model.StrandedEntry, sum.Stranded), model.TextEntry(model.CompactWithEntry, advice.Compact))
	}
	return free
}

// regions joins the spans that touch.
func regions(spans []Span) (joined []source.Region) {
	slices.SortFunc(spans, func(a, b Span) int { return cmp.Compare(a.Start, b.Start) })
	for _, s := range spans {
		if n := len(joined) - 1; n >= 0 && s.Start <= joined[n].Start+joined[n].Size {
			joined[n].Size = max(joined[n].Size, s.End-joined[n].Start)
		} else {
			joined = append(joined, source.Region{Start: s.Start, Size: s.Size(), Category: model.CategoryMalloc})
		}
	}
	return joined
}

// explainAbsence says why there are no sizes. It is no model.Problem, since nothing is
// missing from the footprint, and most heaps cannot be walked at most times.
func explainAbsence(err error) (result source.Result) {
	result.Nodes = []model.Node{
		model.NewNode(model.CategoryMalloc, model.Amount{}, model.TextEntry(model.NoWalkEntry, Explain(err))),
	}
	result.Cover(model.CategoryMalloc, source.Unreadable)
	return result
}
