package findings

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// plot is a made-up recording with a dump a second.
type plot struct {
	dumps  int
	procs  []model.ProcessInfo // one, if empty
	events []model.Event
	limit  model.Amount
	// process describes a proc at a second of its life.
	process func(id model.ProcessID, second int) model.ProcessSample
}

func mebi(n float64) int64 { return int64(n * (1 << 20)) }

func holding(anonymousMiB float64, nodes ...model.Node) model.ProcessSample {
	bytes := model.Known(mebi(anonymousMiB))
	return model.ProcessSample{
		Counters: model.Counters{RSS: bytes, RSSAnon: bytes, PSSAnon: bytes, Anonymous: bytes, Swap: model.Known(0)},
		Report:   model.Report{Nodes: nodes},
	}
}

func sized(path string, sizeMiB float64) model.Node {
	return model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(mebi(sizeMiB))}
}

func (p plot) judge(t *testing.T) *LeakReport {
	t.Helper()
	sink := &model.Memory{}
	_ = sink.Begin(model.Info{})
	if p.procs == nil {
		p.procs = []model.ProcessInfo{{ID: 1, Image: model.Image{PID: 7}, Name: "shop"}}
	}
	for _, proc := range p.procs {
		sink.Proc(proc)
	}
	for n := range p.dumps {
		dump := &model.Dump{Time: time.Duration(n) * time.Second, Trigger: model.Periodic, Detail: model.Light}
		dump.Heaps = wellknown.Heaps
		for _, proc := range p.procs {
			if proc.Start <= dump.Time && (proc.Exit == nil || dump.Time < proc.Exit.Time) {
				process := p.process(proc.ID, int((dump.Time - proc.Start).Seconds()))
				process.Proc = proc.ID
				dump.Processes = append(dump.Processes, process)
			}
		}
		totals := footprint.Summarize(dump)
		dump.Cgroup = &model.Cgroup{Limit: p.limit, Usage: model.Known(totals.Footprint + mebi(30)), Cache: model.Known(mebi(30))}
		sink.Dump(dump, totals)
	}
	for _, event := range p.events {
		wellknown.InferMeaning(&event)
		sink.Event(event)
	}
	report, err := FindLeaks(&sink.Recording)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func onlyLeak(t *testing.T, report *LeakReport) Finding {
	t.Helper()
	if len(report.Leaks) != 1 {
		t.Fatalf("want one leak in %+v", report)
	}
	return report.Leaks[0]
}

func TestALeakIsOneSentenceWithItsEvidence(t *testing.T) {
	leak := onlyLeak(t, plot{dumps: 101, limit: model.Known(mebi(800)), process: func(_ model.ProcessID, second int) model.ProcessSample {
		x := float64(second)
		return holding(100+x, sized("cache/images/large", 10+0.9*x), sized("cache/images/small", 0.1*x), sized("cache/text", 20))
	}}.judge(t))
	const want = "shop (pid 7) grows steadily by 60.0 MiB a minute in cache/images/large (+100 MiB from the start to 1:40, high confidence); " +
		"at that rate its cgroup reaches its limit of 800 MiB in about 10 minutes"
	if leak.Text != want {
		t.Errorf("the finding is\n%s; want\n%s", leak.Text, want)
	}
	if g := leak.Growth; g.FromDump != 0 || g.ToDump != 100 || math.Round(g.Rate) != 1<<20 || g.TimeLeft.Round(time.Second) != 600*time.Second {
		t.Errorf("the evidence is %+v", g)
	}
}

func TestWhereALeakIsPlaced(t *testing.T) {
	for want, process := range map[string]func(x float64) model.ProcessSample{
		// The footprint stands still.
		"pool/sessions": func(x float64) model.ProcessSample { return holding(500, sized("pool/sessions", x), sized("other", 5)) },
		// No leaf grows; there are only ever more of them.
		"requests": func(x float64) model.ProcessSample {
			p := holding(10 + x/8)
			for i := range int(x) {
				p.Nodes = append(p.Nodes, sized(fmt.Sprint("requests/", i), 0.125))
			}
			return p
		},
		"anonymous/(unattributed)": func(x float64) model.ProcessSample { return holding(50+x, sized("cache", 20)) },
	} {
		leak := onlyLeak(t, plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample { return process(float64(second)) }}.judge(t))
		if leak.Growth.Path != want {
			t.Errorf("the leak is in %q, want %q", leak.Growth.Path, want)
		}
	}
}

func profiled(liveMiB map[string]float64) model.ProcessSample {
	p := holding(500)
	p.Profiles = []model.Profile{{Heap: "malloc"}}
	for names, live := range liveMiB {
		stack := &model.Stack{}
		for name := range strings.FieldsSeq(names) {
			stack.Frames = append(stack.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
		}
		p.Profiles[0].Samples = append(p.Profiles[0].Samples, model.Sample{Stack: stack, AllocatedBytes: mebi(live)})
	}
	return p
}

func TestWhichStackIsNamed(t *testing.T) {
	for want, stacks := range map[string]func(x float64) map[string]float64{
		"main serve keep": func(x float64) map[string]float64 {
			return map[string]float64{"main serve keep": x / 20, "main batch": 5 * math.Mod(x, 30)}
		},
		"log": func(x float64) map[string]float64 {
			return map[string]float64{"main get log": x, "main put log": x, "main head log": x}
		},
		"main serve": func(x float64) map[string]float64 {
			stacks := map[string]float64{}
			for _, caller := range "abcdefgh" {
				stacks["main serve "+string(caller)+" strdup"] = x
			}
			return stacks
		},
		// A full cache, whose first entries give way to others.
		"": func(x float64) map[string]float64 { return map[string]float64{"main preload": 100 - x, "main miss": x} },
	} {
		report := plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample { return profiled(stacks(float64(second))) }}.judge(t)
		if want == "" {
			if len(report.Leaks) > 0 {
				t.Errorf("a full cache is accused: %s", report.Leaks[0].Text)
			}
		} else if leak := onlyLeak(t, report); strings.Join(leak.Growth.Frames, " ") != want {
			t.Errorf("want the frames %q in %s", want, leak.Text)
		}
	}
}

func TestGrowthOfACollectedHeapNeedsACollection(t *testing.T) {
	for _, c := range []struct {
		collection string
		startMiB   float64
		want       string
	}{
		{"G1 full collection", 1000, "high confidence"},
		{"G1 young collection", 10, "may be garbage"},
		{"collection pause", 10, "may be garbage"},
		{"G1 young collection", 1000, "may be garbage"},
		{"", 10, "may be garbage"},
	} {
		p := plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(c.startMiB+float64(second)+50, sized("java/heap/old", c.startMiB+float64(second)))
		}}
		if c.collection != "" {
			p.events = []model.Event{{Time: 80 * time.Second, Proc: 1, Kind: model.EventGC, Name: c.collection}}
		}
		report := p.judge(t)
		said := report.Doubts
		for _, leak := range report.Leaks {
			said = append(said, leak.Text)
		}
		if len(said) != 1 || !strings.Contains(said[0], c.want) || len(report.Unjudged) != len(report.Doubts) {
			t.Errorf("after a %q from %g MiB, want %q in %+v", c.collection, c.startMiB, c.want, report)
		}
	}
}

func TestFreeMemoryIsNoLeak(t *testing.T) {
	for _, paths := range [][2]string{{model.MallocLive, model.MallocFree}, {"go/heap", "go/free"}, {"go/heap", "go/metadata"}, {"java/heap/old", "java/heap/eden"}} {
		report := plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(50+float64(second), sized(paths[0], 20), sized(paths[1], float64(second)))
		}}.judge(t)
		if len(report.Leaks) > 0 || report.Judged != 1 {
			t.Errorf("growth of %s gives %+v", paths[1], report)
		}
	}
}

// Each worker lives for a fiftieth of the recording, so an even choice of dumps would miss it.
func TestAShortLifeInALongRecordingIsJudged(t *testing.T) {
	p := plot{dumps: 5000, process: func(id model.ProcessID, second int) model.ProcessSample {
		if id == 2 {
			return holding(10 + float64(second))
		}
		return holding(10)
	}}
	for i, life := range [][2]time.Duration{{0, 6000}, {3000, 3100}, {4000, 4010}, {4990, 6000}} {
		p.procs = append(p.procs, model.ProcessInfo{ID: model.ProcessID(i + 1), Start: life[0] * time.Second, Exit: &model.Exit{Time: life[1] * time.Second}})
	}
	report := p.judge(t)
	if onlyLeak(t, report).Proc != 2 || report.Judged != 2 || len(report.Unjudged) != 2 || slices.ContainsFunc(report.Unjudged, func(u Unjudged) bool { return !u.Brief }) {
		t.Errorf("got %+v", report)
	}
}

func TestAShortRecordingSaysSo(t *testing.T) {
	for _, dumps := range []int{0, 1, 15} {
		report := plot{dumps: dumps, process: func(_ model.ProcessID, second int) model.ProcessSample { return holding(float64(10 * second)) }}.judge(t)
		if len(report.Leaks) > 0 || !strings.Contains(report.TooShort, "too short to judge leaks") || !strings.Contains(report.TooShort, "record for 20 s") {
			t.Errorf("%d dumps give %+v", dumps, report)
		}
	}
}
