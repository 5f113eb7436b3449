package ledger

import (
	"maps"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestATypeHasOneRowWhereverItsObjectsLie(t *testing.T) {
	// The pools have 60 bytes, and malloc 100, of which 70 are the type's.
	for name, test := range map[string]struct {
		dump *builder
		want map[string]int64
	}{
		"malloc was walked": {
			newBuilder().mapping("python", 60, 60).mapping("malloc", 100, 100).node("malloc/live", 90).node("malloc/free", 10),
			map[string]int64{"malloc/live": 20, "malloc/free": 10},
		},
		"it was not": {
			newBuilder().mapping("python", 60, 60).mapping("malloc", 100, 100), map[string]int64{"malloc/(unattributed)": 30},
		},
		"one mapping passes for the pools": {
			newBuilder().mapping("python", 160, 160).node("malloc/live", 100), map[string]int64{"malloc/live": 30},
		},
		"one mapping passes for malloc's": {
			newBuilder().mapping("malloc", 160, 160).node("malloc/live", 100), map[string]int64{"malloc/live": 30},
		},
	} {
		p := test.dump.node("python/heap/str", 120).node("python/free", 10).process()
		p.Nodes = append(p.Nodes, model.NewNode("python", model.Amount{}, model.BytesEntry(model.InMallocEntry, int64(70))))
		test.want["python/heap/str"], test.want["python/free"] = 120, 10
		if got := rowsOf(&test.dump.Dump); !maps.Equal(got, test.want) {
			t.Errorf("%s: got %v, want %v", name, got, test.want)
		}
	}
}
