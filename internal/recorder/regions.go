package recorder

import (
	"cmp"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// recategorize gives each private mapping the category of the regions that cover
// most of it. The kernel's reader may share maps between dumps, so it is not changed.
func recategorize(maps []model.Mapping, regions []source.Region) []model.Mapping {
	if len(regions) == 0 {
		return maps
	}
	maps = slices.Clone(maps)
	regions = slices.SortedFunc(slices.Values(regions), func(a, b source.Region) int {
		return cmp.Or(cmp.Compare(a.Category, b.Category), cmp.Compare(a.Start, b.Start))
	})
	covered := make([]uint64, len(maps))
	var reached uint64 // by the regions of this category, which two sources may both have given
	for n, region := range regions {
		if n > 0 && region.Category != regions[n-1].Category {
			clear(covered)
			reached = 0
		}
		start, end := max(region.Start, reached), region.Start+region.Size
		reached = max(reached, end)
		first := sort.Search(len(maps), func(i int) bool { return maps[i].End() > start })
		for i := first; i < len(maps) && start < end && maps[i].Start < end; i++ {
			m := &maps[i]
			covered[i] += min(m.End(), end) - max(m.Start, start)
			if covered[i] > m.Size/2 && (m.Category == model.CategoryAnonymous || m.Category == model.CategoryMalloc) {
				m.Category = region.Category
			}
		}
	}
	return maps
}
