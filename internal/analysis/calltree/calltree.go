// Package calltree sums heap profiles by call path and by function.
package calltree

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/origin"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// Heap is the profiles of one kind of heap, across processes.
type Heap struct {
	Name     string
	Profiles []model.ProcessProfile
	// Interval is the coarsest sampling interval among them; 0 if all are exact.
	Interval int64
	Lost     int64
	// Reported is known if the heap has only the blocks that providers reported so many times.
	Reported model.Amount
	// AtItsPeak is true if the moment was picked for this heap, and others may have another.
	AtItsPeak bool
}

// Heaps groups profiles by heap, the one with the most of a measure first. Heaps
// overlap, as when malloc gets its memory from mmap, so they are never added up.
func Heaps(profiles []model.ProcessProfile, measure Measure) []Heap {
	heaps, totals := map[string]Heap{}, map[string]int64{}
	for _, profile := range profiles {
		heap := heaps[profile.Heap]
		heap.Name, heap.Profiles = profile.Heap, append(heap.Profiles, profile)
		heap.Interval, heap.Lost = max(heap.Interval, profile.Interval), heap.Lost+profile.Lost
		heaps[profile.Heap] = heap
	}
	for name, heap := range heaps {
		totals[name] = heap.Total(measure)
	}
	reserves := slices.ContainsFunc(profiles, func(p model.ProcessProfile) bool { return p.Reserves })
	if reserves && measure.Name != ResidentBytes.Name {
		delete(totals, model.MmapHeap) // it mostly repeats the runtime's heap, so it goes last
	}
	return slices.SortedFunc(maps.Values(heaps), func(a, b Heap) int {
		return cmp.Or(cmp.Compare(totals[b.Name], totals[a.Name]), cmp.Compare(a.Name, b.Name))
	})
}

// Total returns the sum of a measure.
func (h Heap) Total(measure Measure) (total int64) {
	h.eachSample(measure, func(_ *model.ProcessInfo, _ *model.Sample, value int64) { total += value })
	return total
}

// HasResident reports whether resident bytes were measured for the heap.
func (h Heap) HasResident() bool { return BySize.For(h.Profiles...).Name == ResidentBytes.Name }

// eachSample visits the samples that have some of a measure.
func (h Heap) eachSample(measure Measure, visit func(*model.ProcessInfo, *model.Sample, int64)) {
	measure = measure.For(h.Profiles...)
	for _, profile := range h.Profiles {
		for i := range profile.Samples {
			if value := measure.Of(&profile.Samples[i]); value != 0 {
				visit(profile.Proc, &profile.Samples[i], value)
			}
		}
	}
}

// byReporters returns the node for the providers that reported a sample, if the heap has only
// reported blocks. Otherwise it returns parent.
func (h Heap) byReporters(parent *tree.Sum, sample *model.Sample) *tree.Sum {
	if h.Reported.OrZero() == 0 || sample.Reporters == "" {
		return parent
	}
	return parent.Child("by " + sample.Reporters)
}

// TopDown returns the call tree from each kind of process down to its allocations.
func (h Heap) TopDown(measure Measure) *tree.Sum {
	var procs []*model.ProcessInfo
	for _, profile := range h.Profiles {
		procs = append(procs, profile.Proc)
	}
	labels := GroupLabels(procs, (*model.ProcessInfo).Role)
	root := &tree.Sum{Name: h.Name}
	h.eachSample(measure, func(proc *model.ProcessInfo, sample *model.Sample, value int64) {
		tree.Add(h.byReporters(root.Child(labels[proc.Role()]), sample).At(sample.Stack.Names()...), value)
	})
	return tree.SortBySize(root)
}

// Inverted returns the call tree from the allocating functions out to their callers,
// with the line of each call where that is known.
func (h Heap) Inverted(measure Measure) *tree.Sum {
	root := &tree.Sum{Name: h.Name}
	known := map[*model.Frame][]string{}
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		node := h.byReporters(root, sample)
		for _, frame := range slices.Backward(sample.Stack.Frames) {
			if known[frame] == nil {
				known[frame] = namesWithLines(frame)
			}
			node = node.At(known[frame]...)
		}
		if sample.Stack.Cut {
			node = node.Child(model.CutName)
		}
		tree.Add(node, value)
	})
	return tree.SortBySize(root)
}

// namesWithLines returns a frame's functions, innermost first, as in "parse (json.c:12)".
func namesWithLines(frame *model.Frame) []string {
	names := frame.Names()
	for i, line := range frame.Lines {
		names[i] = origin.WithPlace(names[i], line.Place())
	}
	slices.Reverse(names)
	return names
}

// Stacks returns the heap's stacks in interned form.
func (h Heap) Stacks(measure Measure) *Stacks {
	stacks := &Stacks{}
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		stacks.Add(sample.Stack, value)
	})
	return stacks
}

// GroupLabels groups processes by a key, and returns a label for each key: "worker ×8", or "server (pid 41)".
func GroupLabels(procs []*model.ProcessInfo, key func(*model.ProcessInfo) string) map[string]string {
	sets := map[string]map[model.ProcessID]bool{}
	labels := map[string]string{}
	for _, proc := range procs {
		k := key(proc)
		if sets[k] == nil {
			sets[k] = map[model.ProcessID]bool{}
		}
		sets[k][proc.ID] = true
		if len(sets[k]) == 1 {
			labels[k] = proc.Label()
		} else {
			labels[k] = fmt.Sprintf("%s ×%d", proc.Role(), len(sets[k]))
		}
	}
	return labels
}

// HasLiveBytes reports whether any block of the heap is still allocated.
func (h Heap) HasLiveBytes() bool {
	return slices.ContainsFunc(h.Profiles, func(p model.ProcessProfile) bool {
		return slices.ContainsFunc(p.Samples, func(s model.Sample) bool { return max(s.LiveBytes(), s.HeldBytes()) > 0 })
	})
}

// HasClasses reports whether the heap's profiler tells classes apart.
func (h Heap) HasClasses() bool {
	return slices.ContainsFunc(h.Profiles, func(p model.ProcessProfile) bool {
		return slices.ContainsFunc(p.Samples, func(s model.Sample) bool { return s.Class != "" })
	})
}
