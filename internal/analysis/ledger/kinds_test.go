package ledger

import (
	"maps"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func TestFirefoxsTreesAreCountedOnce(t *testing.T) {
	process := model.ProcessSample{Proc: 1, Holdings: []model.Holding{{Object: 1, PSS: 50, RSS: 50}}}
	process.Dialect, process.Heaps = model.DialectKinds, wellknown.FirefoxHeaps
	process.PSSAnon, process.Anonymous, process.PSSShmem = model.Known(1020), model.Known(1020), model.Known(50)
	process.Maps = []model.Mapping{
		{Category: model.CategoryAnonymous, RSS: 1000, PSS: 1000, Anonymous: 1000},
		{Category: model.CategoryStacks, RSS: 20, PSS: 20, Anonymous: 20},
	}
	for _, n := range []struct {
		path string
		kind model.Kind
		size int64
	}{
		{"explicit/dom", model.KindHeap, 400},
		{"explicit/js/gc-heap", model.KindNonHeap, 200},
		{"explicit/threads/stacks/Timer", model.KindNonHeap, 20},
		{"explicit/threads/overhead/kernel", model.KindNonHeap, 16},
		{"explicit/images/a/decoded-nonheap", model.KindNonHeap, 30},
		{"heap/committed/allocated", model.KindOther, 400},
		{"heap/committed/bin-unused/bin-16", model.KindNonHeap, 60},
		{"heap/committed/bin-unused/bin-32", model.KindNonHeap, 40},
		{"heap/decommitted/unmapped", model.KindOther, 9000},
		{"js-main-runtime/objects", model.KindHeap, 150},
	} {
		process.Nodes = append(process.Nodes, model.Node{Path: n.path, Kind: n.kind, Size: model.Known(n.size), View: !model.Under(n.path, "explicit")})
	}
	dump := &model.Dump{Processes: []model.ProcessSample{process}, Objects: []model.Object{{ID: 1, Name: "mozilla-ipc", Size: model.Known(50), Counted: true}}}

	got := rowsOf(dump)
	want := map[string]int64{
		"malloc/explicit/dom": 400, "malloc/overhead/bin-unused": 100,
		"anonymous/explicit/js/gc-heap": 200, "anonymous/(unattributed)": 300, "stacks/Timer": 20,
		"shared/mozilla-ipc/explicit/images/a/decoded-nonheap": 30, "shared/mozilla-ipc/(unattributed)": 20,
	}
	if !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
