package glibc

import (
	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/model"
)

func node(path string, size model.Amount, entries ...model.Entry) model.Node {
	return model.Node{ID: model.NodeID(path), Path: path, Size: size, Entries: entries}
}

func bytesEntry(name string, bytes uint64) model.Entry {
	return model.Entry{Name: name, Unit: model.UnitBytes, Number: int64(bytes)}
}

// nodes repeats the sizes as entries, because under a heap profiler the sizes of
// these paths are the profiler's.
func (u usage) nodes() []model.Node {
	live := node(findings.LivePath, model.Known(int64(u.live)),
		bytesEntry("allocated_size", u.live),
		bytesEntry("mmapped_size", u.mmapped),
		bytesEntry(findings.ResidentEntry, u.live-u.untouched))
	if u.untouched > 0 {
		live.Ranges = []model.Range{model.NotResident(u.untouched)}
	}
	free := node(findings.FreePath, model.Known(int64(u.freeResident)),
		bytesEntry("free_size", u.free),
		bytesEntry(findings.ResidentEntry, u.freeResident),
		bytesEntry(findings.TrimSharedEntry, u.trimShared),
		bytesEntry(findings.TrimEntry, u.trim))
	root := node(model.CategoryMalloc, model.Amount{}, model.Entry{Name: "arena_count", Unit: model.UnitObjects, Number: int64(u.arenaCount)})
	return []model.Node{root, live, free}
}

// excuse says why there is no figure. It is no model.Problem, since nothing is
// missing from the footprint, and most heaps cannot be walked at most times.
func excuse(reason string) []model.Node {
	return []model.Node{node(model.CategoryMalloc, model.Amount{}, model.Entry{Name: findings.NoWalkEntry, Text: reason, IsText: true})}
}
