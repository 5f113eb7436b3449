package ownership

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
)

// sharedFootprint divides each global segment equally among the most important
// of the processes that map it. It must see the sizes as they were reported.
func (r *resolver) sharedFootprint() map[model.ProcessID]int64 {
	footprint := map[model.ProcessID]int64{}
	var mappers []model.ProcessID
	_, globals := r.nodesOf(0)
	for segment := Index(0); segment < globals; segment = r.ends[segment] {
		size := r.size[segment]
		if size == noSize {
			continue
		}
		mappers = mappers[:0]
		highest := int32(math.MinInt32)
		for _, owner := range r.owners.of(segment) {
			if r.importance[owner] < highest || !model.Under(r.path(owner), model.SharedMemoryRoot) {
				continue
			}
			if r.importance[owner] > highest {
				highest, mappers = r.importance[owner], mappers[:0]
			}
			mappers = append(mappers, r.proc(owner))
		}
		for _, proc := range mappers {
			footprint[proc] = addSizes(footprint[proc], size/int64(len(mappers)))
		}
	}
	return footprint
}
