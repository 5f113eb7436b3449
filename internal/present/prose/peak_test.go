package prose

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

// state is a dump of a server and a worker. Sizes are MiB; the server has 10.
type state struct {
	size, claimed int64 // a claim of 0 is no node at all
	flaw          func(*model.Dump)
}

func unsettled(d *model.Dump) { d.Settled = false }
func light(d *model.Dump)     { d.Detail = model.Light }
func partial(d *model.Dump)   { d.Partial, d.Processes = true, d.Processes[1:] }
func timedOut(d *model.Dump) {
	d.Processes[1].Problems = []model.Problem{{Source: "client", Text: "no answer"}}
}

func server(size, claimed int64) func(*model.Dump) {
	return func(d *model.Dump) {
		d.Processes[0] = process(1, size, claimed)
		if claimed == 0 {
			d.Processes[0].Problems = []model.Problem{{Source: "client", Text: "it has ended"}}
		}
	}
}

func process(id model.ProcessID, size, claimed int64) model.ProcessSample {
	p := model.ProcessSample{Proc: id, Counters: model.Counters{PSSAnon: model.Known(size << 20)}}
	p.Maps = []model.Mapping{{Category: model.CategoryAnonymous, RSS: size << 20, PSS: size << 20, Anonymous: size << 20}}
	if claimed > 0 {
		p.Nodes = []model.Node{model.NewNode("orders", model.Known(claimed<<20))}
	}
	return p
}

// recordStates takes a dump every 10 ms. The worker ends after the last, unless it runs on.
func recordStates(runsOn bool, states ...state) *model.Recording {
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	worker := model.ProcessInfo{ID: 2, Name: "worker"}
	if !runsOn {
		worker.Exit = &model.Exit{Time: time.Duration(len(states)) * 10 * time.Millisecond}
	}
	memory.Proc(model.ProcessInfo{ID: 1, Name: "server"})
	memory.Proc(worker)
	for i, s := range states {
		dump := &model.Dump{Time: time.Duration(i) * 10 * time.Millisecond, Detail: model.Detailed, Settled: true}
		dump.Processes = []model.ProcessSample{process(1, 10, 5), process(2, s.size, s.claimed)}
		if s.flaw != nil {
			s.flaw(dump)
		}
		memory.Dump(dump, footprint.Summarize(dump))
	}
	_ = memory.End(&model.End{})
	return &memory.Recording
}

func TestEveryViewOfThePeakShowsAWholeDump(t *testing.T) {
	start, whole := state{1, 1, nil}, state{90, 80, nil}
	longEnding := []state{start, whole}
	for range 40 {
		longEnding = append(longEnding, state{100, 0, nil})
	}
	for name, c := range map[string]struct {
		runsOn bool
		states []state
		want   int
		says   string
	}{
		"the provider has stopped":        {false, []state{start, whole, {100, 0, nil}}, 1, "(--at 2), was taken while processes were ending"},
		"it has freed what it held":       {false, []state{start, whole, {100, 2, nil}}, 1, "(--at 2)"},
		"it takes many dumps to end":      {false, longEnding, 1, "(--at 2)"},
		"it grows while it ends":          {false, append(slices.Clip(longEnding), state{101, 0, nil}), 1, "(--at 42)"},
		"one grows as the other stops":    {false, []state{start, {80, 80, server(30, 25)}, {95, 95, server(30, 0)}}, 1, "(--at 2)"},
		"the provider did not answer":     {true, []state{start, whole, {100, 0, timedOut}}, 1, "lacks the counters"},
		"only a light dump is whole":      {false, []state{start, {90, 80, light}, {100, 0, nil}}, 1, "(--at 2)"},
		"a detailed one is as good":       {false, []state{start, {88, 78, nil}, {90, 80, light}, {100, 0, nil}}, 1, "(--at 3)"},
		"claims exceed the kernel's":      {true, []state{start, {92, 130, nil}, whole}, 2, "do not fit"},
		"the largest is unsettled":        {false, []state{start, whole, {92, 82, unsettled}}, 1, "started, ended or shrank"},
		"the largest is light":            {false, []state{start, whole, {92, 82, light}}, 1, "is less detailed"},
		"the largest is partial":          {false, []state{start, whole, {120, 100, partial}}, 1, ""},
		"the largest is whole":            {false, []state{start, whole, {100, 90, nil}}, 2, ""},
		"no whole dump is nearly as big":  {false, []state{start, {50, 40, nil}, {100, 0, nil}}, 2, ""},
		"less is lost than would be":      {false, []state{start, {90, 3, nil}, {100, 0, nil}}, 2, ""},
		"a running process drops a cache": {true, []state{start, whole, {100, 2, nil}}, 2, ""},
		"the overclaim is the program's":  {true, []state{start, {90, 100, nil}, {100, 200, nil}}, 2, ""},
	} {
		q := explain.Query{Recording: recordStates(c.runsOn, c.states...), At: explain.AtPeak}
		answer, err := Narrate(q)
		if err != nil {
			t.Fatal(err)
		}
		changes, err := diff.Comparison{Before: explain.Query{Recording: q.Recording, At: explain.AtFirst}, After: q}.Changes("ledger")
		if err != nil {
			t.Fatal(err)
		}
		opening, _ := q.Opening()
		for view, got := range map[string]int{
			"answer": answer.Number, "viewer": opening, "diff": int(changes.Dumps[1].OrZero()),
			"ledger": q.Pick(explain.WithProcesses)[0], "nodes": q.Pick(explain.WithNodes)[0], "maps": q.Pick(explain.WithMaps)[0],
		} {
			if got != c.want {
				t.Errorf("%s: the %s shows dump %d, want %d", name, view, got, c.want)
			}
		}
		context, _ := DescribeDump(q, answer.Analyzed, answer.Number)
		for view, lines := range map[string][]string{"answer": answer.Context, "viewer": context, "diff": changes.Warnings, "ledger": PeakWarnings(q, "ledger")} {
			if said := strings.Join(lines, "\n"); !strings.Contains(said, c.says) || strings.Contains(said, "stands for the peak") != (c.says != "") {
				t.Errorf("%s: the %s says %q, want %q", name, view, said, c.says)
			}
		}
	}
}

func TestADumpThatAnOldIndexOverstatesIsNotThePeak(t *testing.T) {
	recording := recordStates(true, state{50, 0, nil}, state{90, 0, nil})
	recording.Dumps[0].Footprint = 105 << 20
	if n, _ := (explain.Query{Recording: recording}).Opening(); n != 1 {
		t.Errorf("dump %d is explained", n)
	}
}

func TestOnlyThePeakIsStoodInFor(t *testing.T) {
	recording := recordStates(false, state{90, 80, nil}, state{100, 0, nil})
	for _, at := range []explain.At{explain.AtLast, explain.AtDump(1), "10ms"} {
		if q := (explain.Query{Recording: recording, At: at}); q.Pick(explain.WithProcesses)[0] != 1 || PeakWarnings(q, "ledger") != nil {
			t.Errorf("--at %s picks %v, and says %q", at, q.Pick(explain.WithProcesses), PeakWarnings(q, "ledger"))
		}
	}
	if n, _ := (explain.Query{Recording: recording, At: explain.AtPeak}).Dump(); n != 1 {
		t.Errorf("a period up to the peak ends at dump %d", n)
	}
}
