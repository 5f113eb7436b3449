package ledger

import (
	"maps"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// The shape is that of a real renderer: its canvas lies in one of malloc's buckets, and
// no edge says so.
func TestChromiumsSubsystemsComeOutOfTheirAllocators(t *testing.T) {
	process := model.ProcessSample{Proc: 1}
	process.Dialect, process.Heaps = model.DialectTotals, wellknown.ChromiumHeaps
	process.PSSAnon = model.Known(1000)
	for path, size := range map[string]int64{
		"malloc/partitions/allocator":                    300,
		"malloc/allocated_objects/partitions/allocator":  250,
		"malloc/allocated_objects/__1":                   100,
		"canvas/ResourceProvider/0x2A54":                 100,
		"partition_alloc/partitions/array_buffer":        400,
		"partition_alloc/partitions/buffer":              50,
		"partition_alloc/allocated_objects/__2":          20,
		"parkable_strings":                               20,
		"v8/workers/heap/old_space/isolate_0x3D84008740": 70,
		"gpu/gl/textures":                                5000,
		"shared_memory/77506EB58F15C104":                 4096,
	} {
		process.Nodes = append(process.Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(size)})
	}
	for owner, owned := range map[string]string{"canvas/ResourceProvider/0x2A54": "malloc/allocated_objects/__1", "parkable_strings": "partition_alloc/allocated_objects/__2"} {
		process.Edges = append(process.Edges, model.Edge{Source: model.NodeID(owner), Target: model.NodeID(owned)})
	}

	got := rowsOf(&model.Dump{Processes: []model.ProcessSample{process}})
	if want := map[string]int64{
		"malloc/live/canvas": 100, "malloc/live/(unattributed)": 150, "malloc/free": 50,
		"partition_alloc/array_buffer": 400, "partition_alloc/buffer": 30, "partition_alloc/parkable_strings": 20,
		"v8/workers/heap/old_space": 70, "anonymous/(unattributed)": 180,
	}; !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
