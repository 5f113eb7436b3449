package table

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// Classes returns a table with a row for each class of a heap, the one with the most of a measure first.
func Classes(heap calltree.Heap, measure calltree.Measure) *Table {
	type row = *model.Sample
	classes := map[[2]string]row{}
	for _, profile := range heap.Profiles {
		for _, sample := range profile.Samples {
			key := [2]string{sample.Class, sample.Loader}
			if classes[key] == nil {
				classes[key] = &model.Sample{Class: sample.Class, Loader: sample.Loader}
			}
			classes[key].Add(&sample, 1)
		}
	}
	return New("classes", []Field[row]{
		Of("allocated", Count, func(r row) any { return r.AllocatedCount }),
		Of("freed", Count, func(r row) any { return r.FreedCount }),
		Of(measure.Name, KindOf(measure.IsCount), func(r row) any { return measure.Of(r) }),
		Of("class", Text, func(r row) any { return Optional(r.Class) }),
		Of("loader", Text, func(r row) any { return Optional(r.Loader) }),
	}, Records(slices.SortedFunc(maps.Values(classes), func(a, b row) int {
		return cmp.Or(cmp.Compare(measure.Of(b), measure.Of(a)),
			cmp.Compare(a.Class, b.Class), cmp.Compare(a.Loader, b.Loader))
	})))
}

// Functions returns a table with a row for each function: what it allocated itself, and what
// was allocated while it was on the stack.
func Functions(heap calltree.Heap, measure calltree.Measure) *Table {
	stacks, kind := heap.Stacks(measure), KindOf(measure.IsCount)
	totals := stacks.Totals()
	return New("functions", []Field[int32]{
		Of("self", kind, func(id int32) any { return totals.ByFunction[id].Self }),
		Of("total", kind, func(id int32) any { return totals.ByFunction[id].Value }),
		Of("function", Text, func(id int32) any { return stacks.Functions[id].Name }),
	}, Records(totals.Ranked))
}
