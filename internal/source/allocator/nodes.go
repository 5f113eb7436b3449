package glibc

import (
	"github.com/memcensus/memcensus/internal/model"
)

// nodes returns the nodes of a walk. It repeats the sizes as entries, because under a heap profiler the sizes of
// these paths are the profiler's.
func (u usage) nodes() []model.Node {
	live := model.NewNode(model.MallocLive, model.Known(int64(u.live)),
		model.BytesEntry("allocated_size", u.live),
		model.BytesEntry("mmapped_size", u.mmapped),
		model.BytesEntry(model.ResidentEntry, u.live-u.untouched))
	if u.untouched > 0 {
		live.Ranges = []model.Range{model.NotResident(u.untouched)}
	}
	free := model.NewNode(model.MallocFree, model.Known(int64(u.freeResident)),
		model.BytesEntry("free_size", u.free),
		model.BytesEntry(model.ResidentEntry, u.freeResident),
		model.BytesEntry(model.TrimSharedEntry, u.trimShared),
		model.BytesEntry(model.TrimEntry, u.trim))
	root := model.NewNode(model.CategoryMalloc, model.Amount{},
		model.NumberEntry("arena_count", model.UnitObjects, int64(u.arenaCount)))
	return []model.Node{root, live, free}
}

// noWalkNodes says why there are no sizes. It is no model.Problem, since nothing is
// missing from the footprint, and most heaps cannot be walked at most times.
func noWalkNodes(reason string) []model.Node {
	return []model.Node{model.NewNode(model.CategoryMalloc, model.Amount{}, model.TextEntry(model.NoWalkEntry, reason))}
}
