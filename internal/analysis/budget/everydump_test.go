package budget

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/settings"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// The processes of these tests. Sizes are MiB.
const serverID, workerID, otherWorkerID = 1, 2, 3

func sized(id model.ProcessID, size int64, nodes ...model.Node) model.ProcessSample {
	return model.ProcessSample{Proc: id, Counters: model.Counters{PSSAnon: model.Known(size << 20)}, Report: model.Report{Nodes: nodes}}
}

func claim(path string, size int64) model.Node { return model.NewNode(path, model.Known(size<<20)) }

func wholeDump(processes ...model.ProcessSample) *model.Dump {
	return &model.Dump{Detail: model.Detailed, Settled: true, Heaps: wellknown.Heaps, Processes: processes}
}

func edited(dump *model.Dump, edit func(*model.Dump)) *model.Dump {
	edit(dump)
	return dump
}

func partialDump(process model.ProcessSample) *model.Dump {
	return edited(wholeDump(process), func(d *model.Dump) { d.Partial = true })
}

func lightDump(process model.ProcessSample) *model.Dump {
	return edited(wholeDump(process), func(d *model.Dump) { d.Detail = model.Light })
}

// recordDumps takes them a second apart.
func recordDumps(dumps ...*model.Dump) *model.Recording {
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	for i, dump := range dumps {
		for _, process := range dump.Processes {
			memory.Proc(model.ProcessInfo{ID: process.Proc, Name: []string{serverID: "server", "worker", "worker"}[process.Proc]})
		}
		dump.Time = time.Duration(i) * time.Second
		memory.Dump(dump, footprint.Summarize(dump))
	}
	_ = memory.End(&model.End{})
	return &memory.Recording
}

// checkOf takes the lines of one budget, with commas between them.
func checkOf(t *testing.T, lines string) *Check {
	t.Helper()
	file, _ := settings.Read("memory.toml", strings.NewReader("[[budget]]\n"+strings.ReplaceAll(lines, ", ", "\n")))
	var set Set
	err := file.Decode(&set)
	if err != nil {
		t.Fatal(err)
	}
	return &Check{Set: set}
}

// hiddenWorker has a worker of 30 MiB in one dump of a thousand, in which the total is lowest.
func hiddenWorker(at int) *model.Recording {
	big := sized(serverID, 100)
	big.Maps = make([]model.Mapping, 10_000)
	dumps := make([]*model.Dump, 1000)
	for n := range dumps {
		dumps[n] = wholeDump(big, sized(workerID, 1))
	}
	dumps[at] = wholeDump(sized(serverID, 60), sized(workerID, 30))
	return recordDumps(dumps...)
}

func TestOneDumpInAThousandCounts(t *testing.T) {
	for _, at := range []int{0, 31, 32, 517, 999} {
		report, err := checkOf(t, `process = "worker", max-peak = "10M"`).Run(hiddenWorker(at))
		if err != nil || report.Outcome() != Broken || report.Results[0].Measured != model.Known(30<<20) {
			t.Errorf("dump %d: got %+v, %v", at, report, err)
		}
	}
	check := checkOf(t, `process = "worker", tolerance = "1M"`)
	check.Baseline = hiddenWorker(517)
	report, err := check.Run(recordDumps(wholeDump(sized(workerID, 30))))
	if err != nil || report.Outcome() != Holds {
		t.Errorf("in the baseline: got %+v, %v", report, err)
	}
}

func TestAnUnreadableDumpEndsTheCheck(t *testing.T) {
	recording, errCut := hiddenWorker(0), errors.New("cut")
	load := recording.Load
	recording.Load = func(n int) (*model.Dump, error) {
		if n == 100 {
			return nil, errCut
		}
		return load(n)
	}
	if _, err := checkOf(t, `process = "worker", max-peak = "1G"`).Run(recording); !errors.Is(err, errCut) {
		t.Errorf("got %v", err)
	}
}

func TestNoDumpThatSpeaksAgainstABudgetIsPassedOver(t *testing.T) {
	type dumps = []*model.Dump
	server, small, other := sized(serverID, 5), sized(workerID, 1), sized(otherWorkerID, 1)
	ending := func(processes ...model.ProcessSample) *model.Dump {
		return edited(wholeDump(append(processes, model.ProcessSample{Proc: workerID, Gone: true})...), func(d *model.Dump) { d.Settled = false })
	}
	// Two workers map 2 MiB each of a ring of 40, so that each is charged 20.
	ring := func(dump *model.Dump) *model.Dump {
		dump.Objects = []model.Object{{ID: 1, Name: "ring", Size: model.Known(40 << 20), Counted: true}}
		for i := range dump.Processes {
			dump.Processes[i].Holdings = []model.Holding{{Object: 1, PSS: 2 << 20, RSS: 2 << 20}}
		}
		return dump
	}
	inHeap := sized(workerID, 50, claim("go/heap", 45), claim("orders", 40), model.NewNode("go/heap/__link", model.Amount{}))
	inHeap.Edges = []model.Edge{{Source: model.NodeID("orders"), Target: model.NodeID("go/heap/__link")}}
	inMalloc := sized(workerID, 50, claim("malloc/live", 1))
	inMalloc.Maps = []model.Mapping{{Category: model.CategoryMalloc, RSS: 50 << 20, PSS: 50 << 20, Anonymous: 50 << 20}}

	for name, c := range map[string]struct {
		budget string
		from   explain.At
		dumps  dumps
		want   Outcome
	}{
		"a dump of the worker alone": {`process = "worker", max-peak = "10M"`, "",
			dumps{wholeDump(server, small), partialDump(sized(workerID, 30)), wholeDump(server, small)}, Broken},
		"of one worker of two": {`process = "worker", max-peak = "10M"`, "",
			dumps{wholeDump(small, other), partialDump(sized(workerID, 30)), wholeDump(small, other)}, Broken},
		"of one worker of two, before any whole dump": {`process = "worker", max-peak = "10M"`, "",
			dumps{partialDump(sized(workerID, 30)), wholeDump(small, other)}, Broken},
		"against the total": {`max-peak = "10M"`, "",
			dumps{wholeDump(server, small), partialDump(sized(workerID, 30))}, Broken},
		"growth up to a partial dump": {`process = "worker", max-growth = "10M"`, "",
			dumps{wholeDump(small, other), wholeDump(small, other), partialDump(sized(workerID, 30))}, Broken},
		"growth from a partial dump": {`process = "worker", max-growth = "10M"`, "1",
			dumps{wholeDump(sized(workerID, 30)), partialDump(small), wholeDump(sized(workerID, 30)), wholeDump(sized(workerID, 30))}, Broken},
		"a partial dump at the end clears nothing": {`process = "worker", max-growth = "10M"`, "",
			dumps{wholeDump(small, other), wholeDump(sized(workerID, 30), other), partialDump(other)}, Broken},
		"a partial dump at the start accuses nobody": {`process = "worker", max-growth = "10M"`, "",
			dumps{partialDump(other), wholeDump(sized(workerID, 30), other), wholeDump(sized(workerID, 30), other)}, Holds},
		"a partial dump does not bear all of a shared object": {`process = "worker", each = true, max-peak = "25M"`, "",
			dumps{ring(wholeDump(small, other)), ring(partialDump(small))}, Holds},
		"a partial dump without sizes is no gap": {`process = "worker", max-peak = "10M"`, "",
			dumps{partialDump(model.ProcessSample{Proc: workerID}), wholeDump(small)}, Holds},

		"an unsettled dump": {`process = "worker", max-peak = "10M"`, "",
			dumps{wholeDump(other), ending(sized(otherWorkerID, 30))}, Broken},
		"the worker that grew is gone in the last dump": {`process = "worker", max-growth = "10M"`, "",
			dumps{wholeDump(small, other), wholeDump(sized(workerID, 30), other), ending(other)}, Undecided},
		"the same for the total": {`max-growth = "10M"`, "",
			dumps{wholeDump(server, small), wholeDump(server, sized(workerID, 30)), ending(server)}, Undecided},
		"nothing had grown before it": {`max-growth = "10M"`, "",
			dumps{wholeDump(server, small), wholeDump(server, small), ending(server)}, Holds},

		"a path appears in each process": {`path = "cache", each = true, max-growth = "10M"`, "",
			dumps{wholeDump(small), wholeDump(sized(workerID, 50, claim("cache", 40))), wholeDump(sized(workerID, 50, claim("cache", 40)))}, Broken},
		"a process comes back within the period": {`process = "worker", max-growth = "10M"`, "1",
			dumps{wholeDump(server, small), wholeDump(server), wholeDump(server, sized(otherWorkerID, 30)), wholeDump(server, sized(otherWorkerID, 30))}, Broken},
		"a path is a row in one dump, and only a node in another": {`path = "orders", max-peak = "10M"`, "",
			dumps{wholeDump(sized(workerID, 5, claim("orders", 1))), wholeDump(inHeap)}, Broken},
		"a process with nodes cannot be read in one dump": {`path = "cache", max-peak = "10M"`, "",
			dumps{wholeDump(sized(workerID, 5, claim("cache", 1))), wholeDump(model.ProcessSample{Proc: workerID, Report: model.Report{Nodes: []model.Node{claim("cache", 40)}}})}, Broken},
		"a light dump's nodes have more": {`path = "malloc/live", max-peak = "10M"`, "",
			dumps{wholeDump(inMalloc), lightDump(sized(workerID, 50, claim("malloc/live", 40))), wholeDump(inMalloc)}, Undecided},
		"a process cannot be read in a light dump": {`path = "cache", max-peak = "10M"`, "",
			dumps{wholeDump(sized(workerID, 5, claim("cache", 1))), lightDump(model.ProcessSample{Proc: workerID})}, Undecided},
	} {
		check := checkOf(t, c.budget)
		check.From = c.from
		report, err := check.Run(recordDumps(c.dumps...))
		if err == nil {
			_, err = report.Evidence()
		}
		if err != nil || report.Outcome() != c.want {
			t.Errorf("%s: got %+v, %v", name, report, err)
		}
	}
}

// endingWorkers has the workers end after the last dump.
func endingWorkers(dumps ...*model.Dump) *model.Recording {
	recording := recordDumps(dumps...)
	for _, proc := range recording.Procs {
		proc.Exit = &model.Exit{Time: time.Duration(len(dumps)) * time.Second}
	}
	return recording
}

func TestAProviderThatStopsFirstDoesNotTakeItsGrowthAlong(t *testing.T) {
	holding := func(id model.ProcessID, size int64) model.ProcessSample {
		return sized(id, size+1, claim("cache", size))
	}
	for grown, want := range map[int64]Outcome{40: Undecided, 2: Holds} {
		report, err := checkOf(t, `path = "cache", max-growth = "10M"`).Run(endingWorkers(
			wholeDump(holding(workerID, 1), holding(otherWorkerID, 1)),
			wholeDump(holding(workerID, grown), holding(otherWorkerID, 1)),
			wholeDump(sized(workerID, grown+1), holding(otherWorkerID, 1))))
		if err != nil || report.Outcome() != want {
			t.Errorf("grown to %d MiB: got %+v, %v", grown, report, err)
		}
	}
}

func TestTheEvidenceIsOfAWholeDump(t *testing.T) {
	record := func(size int64) *model.Recording {
		return endingWorkers(wholeDump(sized(workerID, 1, claim("cache", 1))), wholeDump(sized(workerID, size, claim("cache", size-5))), wholeDump(sized(workerID, size+2)))
	}
	for _, limit := range []string{`max-peak = "10M"`, `max-growth = "10M"`, `tolerance = "1M"`} {
		check := checkOf(t, `process = "worker", `+limit)
		before := int64(0)
		if strings.HasPrefix(limit, "tolerance") {
			check.Baseline, before = record(40), 1
		}
		report, err := check.Run(record(90))
		if err != nil {
			t.Fatal(err)
		}
		result := report.Results[len(report.Results)-1]
		changes, err := result.Evidence.Changes("ledger")
		if want := [2]model.Amount{model.Known(before), model.Known(1)}; err != nil || changes.Dumps != want || result.Measured.OrZero() < 91<<20 {
			t.Errorf("%s: %+v compares the dumps %v, want %v; %v", limit, result, changes.Dumps, want, err)
		}
	}
}
