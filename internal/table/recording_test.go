package table

import (
	"maps"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// toyRecording has a dump for each size, in MiB, of the heap of a made-up runtime. A quarter of it is code.
func toyRecording(sizes ...int64) *model.Recording {
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	memory.Proc(model.ProcessInfo{ID: 1, Name: "server"})
	toy := model.Heap{Name: "toy", Usage: model.UsageManaged, Parts: []model.Part{{Path: "jit", Usage: model.UsageCode}}}
	for _, size := range sizes {
		size <<= 20
		process := model.ProcessSample{Proc: 1, Counters: model.Counters{PSSAnon: model.Known(size), RSS: model.Known(size)}}
		process.Maps = []model.Mapping{{Category: "toy", Size: uint64(2 * size), RSS: size, PSS: size, Anonymous: size}}
		process.Nodes = []model.Node{
			model.NewNode("toy/heap", model.Known(size/4*3)), model.NewNode("toy/jit", model.Known(size/4)),
		}
		dump := &model.Dump{
			Detail: model.Detailed, Settled: true, Heaps: model.Heaps{toy}, Processes: []model.ProcessSample{process},
		}
		memory.Dump(dump, footprint.Summarize(dump))
	}
	return &memory.Recording
}

// sums adds up each column of sizes or counts. Of a tree it takes only the leaves.
func sums(t *testing.T, table *Table) map[string]int64 {
	t.Helper()
	sums, leaf := map[string]int64{}, slices.IndexFunc(table.Columns, func(c Column) bool { return c.Name == "leaf" })
	for row, err := range table.Rows {
		if err != nil {
			t.Fatal(err)
		}
		for i, column := range table.Columns {
			if kind := column.Kind; (kind == Bytes || kind == Count || kind == Change) && (leaf < 0 || row[leaf] == true) {
				value, _ := row[i].(int64)
				sums[column.Name] += value
			}
		}
	}
	return sums
}

func TestADeclaredHeapCountsInItsColumnsOfUsage(t *testing.T) {
	got := sums(t, Build("usage", explain.Query{Recording: toyRecording(40), At: explain.AtPeak}))
	if got["java"] != 30<<20 || got["code"] != 10<<20 || got["others"] != 0 || got["total"] != 40<<20 {
		t.Errorf("the row is %v", got)
	}
}

func TestADiffComparesEveryNumberThatAReportShows(t *testing.T) {
	recording := toyRecording(40, 100)
	first := explain.Query{Recording: recording, At: explain.AtFirst}
	last := explain.Query{Recording: recording, At: explain.AtLast}
	for _, name := range []string{diff.Processes, diff.Ledger, diff.Nodes, diff.Maps} {
		before, after := sums(t, Build(name, first)), sums(t, Build(name, last))
		if maps.Equal(before, after) {
			t.Fatalf("nothing changed in %s", name)
		}
		for column := range after {
			changes, err := diff.Comparison{Before: first, After: last, Value: column}.Changes(name)
			if err != nil {
				t.Fatal(err)
			}
			got, want := sums(t, OfChanges(changes))["change"], after[column]-before[column]
			if got != want {
				t.Errorf("%s of %s changed by %d, want %d", column, name, got, want)
			}
		}
	}
}
