package recorder

import (
	"slices"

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
	covered := map[string]uint64{}
	for i := range maps {
		m := &maps[i]
		if m.Category != model.CategoryAnonymous && m.Category != model.CategoryMalloc {
			continue
		}
		clear(covered)
		for _, region := range regions {
			if start, end := max(m.Start, region.Start), min(m.End(), region.Start+region.Size); start < end {
				covered[region.Category] += end - start
				if covered[region.Category] > m.Size/2 {
					m.Category = region.Category
					break
				}
			}
		}
	}
	return maps
}
