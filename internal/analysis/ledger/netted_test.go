package ledger

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/model"
)

func TestCorrectionsAreNettedIntoTheRowsBesideThem(t *testing.T) {
	got := net([]Row{
		{Path: "malloc/live", Bytes: 900}, {Path: "malloc/free", Bytes: 300}, {Path: "malloc/" + SharedWithOthers, Bytes: -400},
		{Path: "malloc/" + Overhead, Bytes: 30}, {Path: Discounted, Bytes: -50}, {Path: Rounding, Bytes: 1},
		{Path: "anonymous/" + Unattributed, Bytes: 100}, {Path: "code", Bytes: 40},
	}, nil)
	want := []Row{
		{Path: "malloc/live", Bytes: 600}, {Path: "malloc/free", Bytes: 200},
		{Path: "anonymous/" + Unattributed, Bytes: 81}, {Path: "code", Bytes: 40},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestNettingKeepsTheSumAndLeavesNothingNegative(t *testing.T) {
	paths := strings.Split("a/x,a/y/z,a/"+NotResident+",a/"+Overhead+",b/"+Unattributed+",code,"+Discounted+","+Rounding, ",")
	sum := func(rows []Row) (total int64) {
		for _, row := range rows {
			total += row.Bytes
		}
		return total
	}
	rapid.Check(t, func(t *rapid.T) {
		var rows []Row
		for _, path := range paths {
			rows = append(rows, Row{Path: path, Bytes: rapid.Int64Range(-1<<38, 1<<40).Draw(t, path)})
		}
		netted := net(slices.Clone(rows), nil)
		isNoise := func(r Row) bool { return r.Bytes <= 0 || r.Path == Rounding || strings.HasSuffix(r.Path, Overhead) }
		// With no other row to bear them, the corrections stay.
		canNet := sum(rows) >= 0 && !slices.Equal(netted, rows)
		if sum(netted) != sum(rows) || canNet && slices.ContainsFunc(netted, isNoise) {
			t.Fatalf("%v becomes %v", rows, netted)
		}
	})
}

func TestACorrectionComesFirstOffTheRowsThatItIsAbout(t *testing.T) {
	heaps := model.Heaps{{Name: "lisp", Parts: []model.Part{{Path: "spare", Role: model.RoleFree}}}}
	got := net([]Row{
		{Path: "lisp/cells", Bytes: 100}, {Path: "lisp/spare", Bytes: 900}, {Path: "lisp/" + NotResident, Bytes: -850},
		{Path: "malloc/live/own", Bytes: 10}, {Path: model.MallocInherited, Bytes: 500}, {Path: "malloc/" + SharedWithOthers, Bytes: -450},
	}, heaps)
	want := []Row{
		{Path: "lisp/cells", Bytes: 100}, {Path: "lisp/spare", Bytes: 50},
		{Path: "malloc/live/own", Bytes: 10}, {Path: model.MallocInherited, Bytes: 50},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestWhatIsAbsentOfAHeapComesOffItsNamedPartsLast(t *testing.T) {
	live, buffers := model.NewNode(model.MallocLive, model.Known(1600)), model.NewNode("buffers", model.Known(1200))
	live.Ranges = []model.Range{model.NotResident(200)}
	dump := &model.Dump{Processes: []model.ProcessSample{{
		Proc: 1, Counters: model.Counters{PSSAnon: model.Known(1400), Anonymous: model.Known(1400)},
		Report: model.Report{Nodes: []model.Node{live, buffers}, Edges: []model.Edge{{Source: buffers.ID, Target: live.ID}}},
	}}}
	got := Analyze(dump).NettedRows(0)
	slices.SortFunc(got, func(a, b Row) int { return strings.Compare(a.Path, b.Path) })
	want := []Row{{Path: "malloc/live/" + Unattributed, Bytes: 200}, {Path: "malloc/live/buffers", Bytes: 1200}}
	if !slices.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}
