package table

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// Heap is the profiles of one kind of heap, across processes.
type Heap struct {
	Name     string
	Profiles []model.ProcessProfile
	// Interval is the coarsest sampling interval among them; 0 if all are exact.
	Interval int64
	Lost     int64
	// Reported is known if the heap is only the part that was reported so many times.
	Reported model.Amount
	// Period says when its blocks were allocated, if that is limited.
	Period string
	// AtItsPeak is true if the moment was picked for this heap, and others may have another.
	AtItsPeak bool
}

// Heaps returns the heaps of the picked dump.
func (q Query) Heaps(measure Measure) ([]Heap, error) {
	profiles, err := q.AllProfiles()
	heaps := Heaps(profiles, measure)
	for i := range heaps {
		heaps[i].Reported, heaps[i].Period = q.Reported, q.describePeriod()
	}
	return heaps, err
}

// Heaps groups profiles by heap, the one with the most of a measure first. Heaps
// overlap, as when malloc gets its memory from mmap, so they are never added up.
func Heaps(profiles []model.ProcessProfile, measure Measure) []Heap {
	heaps, totals := map[string]Heap{}, map[string]int64{}
	for _, profile := range profiles {
		heap := heaps[profile.Heap]
		heaps[profile.Heap] = Heap{
			Name: profile.Heap, Profiles: append(heap.Profiles, profile), Interval: max(heap.Interval, profile.Interval), Lost: heap.Lost + profile.Lost,
		}
		for i := range profile.Samples {
			totals[profile.Heap] += measure.Of(&profile.Samples[i])
		}
	}
	if _, hasJava := heaps[wellknown.Java]; hasJava {
		delete(totals, model.MmapHeap) // a JVM maps far more than it touches
	}
	return slices.SortedFunc(maps.Values(heaps), func(a, b Heap) int {
		return cmp.Or(cmp.Compare(totals[b.Name], totals[a.Name]), cmp.Compare(a.Name, b.Name))
	})
}

// eachSample visits the samples that have some of a measure.
func (h Heap) eachSample(measure Measure, visit func(*model.ProcessInfo, *model.Sample, int64)) {
	for _, profile := range h.Profiles {
		for i := range profile.Samples {
			if value := measure.Of(&profile.Samples[i]); value != 0 {
				visit(profile.Proc, &profile.Samples[i], value)
			}
		}
	}
}

// reporters is the first level of a tree of reported blocks, and empty in any other.
func (h Heap) reporters(sample *model.Sample) []string {
	if h.Reported.OrZero() == Unreported || sample.Reporters == "" {
		return nil
	}
	return []string{"by " + sample.Reporters}
}

// TopDown returns the call tree from each kind of process down to its allocations.
func (h Heap) TopDown(measure Measure) *Tree {
	var procs []*model.ProcessInfo
	for _, profile := range h.Profiles {
		procs = append(procs, profile.Proc)
	}
	labels := foldLabels(procs, (*model.ProcessInfo).Role)
	tree := &Tree{Name: h.Name}
	h.eachSample(measure, func(proc *model.ProcessInfo, sample *model.Sample, value int64) {
		tree.Add(slices.Concat([]string{labels[proc.Role()]}, h.reporters(sample), sample.Stack.Names()), value, 0)
	})
	return tree.Sort()
}

// Inverted returns the call tree from the allocating functions out to their callers,
// with the line of each call where that is known.
func (h Heap) Inverted(measure Measure) *Tree {
	tree := &Tree{Name: h.Name}
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		names := sample.Stack.Names()
		for i, location := range locations(sample.Stack) {
			if file, ok := location.File.(string); ok && location.Line != nil {
				// An anonymous function is named after its place.
				if place := fmt.Sprintf("%s:%d)", path.Base(file), location.Line); !strings.HasSuffix(names[i], place) {
					names[i] += " (" + place
				}
			}
		}
		slices.Reverse(names)
		tree.Add(append(h.reporters(sample), names...), value, 0)
	})
	return tree.Sort()
}

// Functions returns a row for each function: what it allocated itself, and what
// was allocated while it was on the stack.
func (h Heap) Functions(measure Measure) *Table {
	type row struct {
		name        string
		self, total int64
	}
	functions := map[string]row{}
	h.eachSample(measure, func(_ *model.ProcessInfo, sample *model.Sample, value int64) {
		names := sample.Stack.Names()
		if len(names) == 0 {
			names = []string{model.CutName}
		}
		innermost := names[len(names)-1]
		// A recursive function counts once.
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			r := functions[name]
			r.name, r.total = name, r.total+value
			if name == innermost {
				r.self += value
			}
			functions[name] = r
		}
	})
	return New("functions", []Field[row]{
		Of("self", measure.Kind, func(r row) any { return r.self }),
		Of("total", measure.Kind, func(r row) any { return r.total }),
		Of("function", Text, func(r row) any { return r.name }),
	}, Records(slices.SortedFunc(maps.Values(functions), func(a, b row) int {
		return cmp.Or(cmp.Compare(b.self, a.self), cmp.Compare(b.total, a.total), cmp.Compare(a.name, b.name))
	})))
}

// foldLabels names each set of like processes: "worker ×8", or "server (pid 41)".
func foldLabels(procs []*model.ProcessInfo, key func(*model.ProcessInfo) string) map[string]string {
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
