package ownership

import (
	"math"

	"github.com/memcensus/memcensus/internal/model"
)

// sharedFootprint divides each global segment equally among the most important
// of the processes that map it. It must see the sizes as they were reported.
func (r *resolver) sharedFootprint() map[model.ProcID]int64 {
	footprint := map[model.ProcID]int64{}
	var mappers []model.ProcID
	_, globals := span(r.nodes, 0)
	for segment := Index(0); segment < globals; segment = r.ends[segment] {
		size, known := r.nodes[segment].Size.Get()
		if !known {
			continue
		}
		mappers = mappers[:0]
		highest := int32(math.MinInt32)
		for _, n := range r.owners.of(segment) {
			owner := &r.nodes[n]
			if owner.Importance < highest || !model.Under(owner.Path, model.SharedMemoryRoot) {
				continue
			}
			if owner.Importance > highest {
				highest, mappers = owner.Importance, mappers[:0]
			}
			mappers = append(mappers, owner.Proc)
		}
		for _, proc := range mappers {
			footprint[proc] = addSizes(footprint[proc], size/int64(len(mappers)))
		}
	}
	return footprint
}
