package table

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Classes returns a row for each class, the one with the most of a measure first.
func (h Heap) Classes(measure Measure) *Table {
	type row = *model.Sample
	classes := map[[2]string]row{}
	for _, profile := range h.Profiles {
		for _, sample := range profile.Samples {
			key := [2]string{sample.Class, sample.Loader}
			if classes[key] == nil {
				classes[key] = &model.Sample{Class: sample.Class, Loader: sample.Loader}
			}
			sum := classes[key]
			sum.AllocatedBytes, sum.AllocatedCount = sum.AllocatedBytes+sample.AllocatedBytes, sum.AllocatedCount+sample.AllocatedCount
			sum.FreedBytes, sum.FreedCount = sum.FreedBytes+sample.FreedBytes, sum.FreedCount+sample.FreedCount
		}
	}
	return New("classes", []Field[row]{
		Of("allocated", Count, func(r row) any { return r.AllocatedCount }),
		Of("freed", Count, func(r row) any { return r.FreedCount }),
		Of(measure.Name, measure.Kind, func(r row) any { return measure.Of(r) }),
		Of("class", Text, func(r row) any { return Optional(r.Class) }),
		Of("loader", Text, func(r row) any { return Optional(r.Loader) }),
	}, Records(slices.SortedFunc(maps.Values(classes), func(a, b row) int {
		return cmp.Or(cmp.Compare(measure.Of(b), measure.Of(a)), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Loader, b.Loader))
	})))
}

// HasClasses reports whether the heap's profiler tells classes apart.
func (h Heap) HasClasses() bool {
	return slices.ContainsFunc(h.Profiles, func(p model.ProcessProfile) bool {
		return slices.ContainsFunc(p.Samples, func(s model.Sample) bool { return s.Class != "" })
	})
}
