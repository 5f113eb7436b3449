package ledger

import (
	"maps"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/anonymize"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func rowsOf(dump *model.Dump) map[string]int64 {
	rows := map[string]int64{}
	for _, row := range Analyze(dump).Rows(0) {
		rows[row.Path] = row.Bytes
	}
	return rows
}

func TestARuntimeOfAnyNameLeavesMallocItsMemory(t *testing.T) {
	for _, name := range []string{"go", "python", "lisp"} {
		b := newBuilder().mapping(name, 100, 100).mapping("malloc", 80, 80).node(name+"/heap", 90)
		b.Heaps = model.Heaps{{Name: name, Objects: []string{"heap"}}}
		want := map[string]int64{name + "/heap": 90, name + "/(unattributed)": 10, "malloc/(unattributed)": 80}
		if got := rowsOf(&b.Dump); !maps.Equal(got, want) {
			t.Errorf("got  %v\nwant %v", got, want)
		}
	}
}

func TestANodeNamedAsInChromiumIsAnOrdinaryClaim(t *testing.T) {
	b := newBuilder().mapping("malloc", 80, 80).mapping("anonymous", 5, 5).
		node("malloc/live", 70).node("malloc/partitions/a", 4).allocated("cache", 60, "malloc/live")
	want := map[string]int64{
		"malloc/live/cache": 60, "malloc/live/(unattributed)": 10, "malloc/partitions/a": 4,
		"malloc/(unattributed)": 6, "anonymous/(unattributed)": 5,
	}
	if got := rowsOf(&b.Dump); !maps.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestABrowsersSharedRowsSurviveAnonymizing(t *testing.T) {
	const path = "explicit/images/a/decoded-nonheap"
	b := newBuilder().segment("mozilla-ipc", 100) // of which it maps half
	b.process().Report = model.Report{
		Dialect: model.DialectKinds, Heaps: wellknown.FirefoxHeaps,
		Nodes: []model.Node{{Path: path, Kind: model.KindNonHeap, Size: known(30)}},
	}
	dump := anonymize.New(anonymize.Options{Anonymize: true, Key: "k"}).Dump(&b.Dump)
	segment := dump.Objects[0].Category()
	want := map[string]int64{segment + "/" + path: 30, segment + "/(unattributed)": 20}
	if got := rowsOf(dump); !maps.Equal(got, want) || strings.Contains(segment, "mozilla") {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}
