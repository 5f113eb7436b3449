package viewer

import (
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/test/harness"
)

// script is a made-up recording with all that no short, real one has: two minutes of a
// server and two workers, a leak, a kill, a limit, a page and dark matter.
type script struct {
	leak   int64  // bytes a second
	suffix string // is added to every name
	stacks map[string]*model.Stack
}

const (
	mib          = harness.MiB
	lastSecond   = 120
	killedSecond = 100
)

func at(second int) time.Duration { return time.Duration(second) * time.Second }

func (s script) write(t *testing.T, path string) {
	t.Helper()
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	s.stacks = map[string]*model.Stack{}
	w := census.NewWriter(file)
	err = w.Begin(model.Info{Command: []string{"gallery" + s.suffix, "--workers=2"}, DumpInterval: time.Second, PageSize: 4096})
	name := "gallery" + s.suffix
	w.Proc(model.ProcessInfo{ID: 1, Image: model.Image{PID: 100}, Name: name, Type: "server", Root: true, Args: []string{name}})
	w.Proc(model.ProcessInfo{ID: 2, Image: model.Image{PID: 101}, PPID: 100, Parent: 1, Name: name, Type: "worker"})
	w.Proc(model.ProcessInfo{ID: 3, Image: model.Image{PID: 102}, PPID: 100, Parent: 1, Name: name, Type: "worker", Start: at(10),
		Exit: &model.Exit{Time: at(killedSecond), Signal: 9, Footprint: model.Known(60 * mib)}})
	w.Event(model.Event{Time: at(12), Kind: model.EventMark, Name: "warm" + s.suffix})
	w.Event(model.Event{Time: at(40), Duration: at(25), Proc: 1, Kind: model.EventSpan, Name: "import albums"})
	w.Event(model.Event{Time: at(70), Duration: at(1), Proc: 1, Kind: model.EventHeapDump, Name: "/moved/small.heapsnapshot"})
	w.Event(model.Event{Time: at(killedSecond), Proc: 3, Kind: model.EventOOMKill})
	for second := range lastSecond + 1 {
		dump := s.dump(second)
		w.Dump(dump, footprint.Summarize(dump))
		if second%16 == 15 {
			w.Event(model.Event{Time: at(second), Duration: time.Millisecond, Proc: 2, Kind: model.EventGC, Name: "full"})
			err = errors.Join(err, w.Flush())
		}
	}
	if err = errors.Join(err, w.End(&model.End{Time: at(lastSecond), ExitCode: model.Known(0)}), file.Close()); err != nil {
		t.Fatal(err)
	}
}

// part is some memory, with the stack that allocated it and the node, if any, that reports it.
type part struct {
	node, stack string
	bytes       int64
}

func (s script) dump(second int) *model.Dump {
	dump := &model.Dump{Time: at(second), Trigger: model.Periodic, Detail: model.Detailed, Settled: true}
	dump.Processes = append(dump.Processes, s.process(1,
		part{"sessions", "main serve remember", 8*mib + int64(second)*s.leak},
		part{"cache/pages", "main serve render", int64(min(second+1, 30))*mib + s.leak},
		part{"", "main load_fonts", 12 * mib}))
	worker := []part{
		{"images", "main work thumbnail decode", int64(24+2*(second%16)) * mib},
		{"", "main work preview decode", 6 * mib},
		{"queue", "main work receive", 2 * mib},
	}
	dump.Processes = append(dump.Processes, s.process(2, worker...))
	if second >= 10 && second < killedSecond {
		dump.Processes = append(dump.Processes, s.process(3, worker...))
	}
	dump.Cgroup = &model.Cgroup{Path: "/gallery", Version: 2, Limit: model.Known(512 * mib), Usage: model.Known(footprint.Measure(dump).Total)}
	dump.WebPage = model.WebPage{
		Contexts: []model.Context{
			{Scope: model.ScopeWindow, URL: "https://shop.example/" + s.suffix},
			{Parent: 1, Scope: model.ScopeWindow, URL: "https://ads.example/banner", Contained: true, ContainerID: "ad"},
			{Parent: 1, Scope: model.ScopeDedicatedWorker, URL: "https://shop.example/search.js"},
		},
		Entries: []model.WebPageEntry{
			{Proc: 2, Bytes: model.Known(9 * mib), Type: model.MemoryJavaScript, Contexts: []int{1}, Method: model.MethodAPI},
			{Proc: 2, Bytes: model.Known(int64(second) << 16), Type: model.MemoryJavaScript, Contexts: []int{2}, Method: model.MethodAPI},
			{Proc: 2, Bytes: model.Known(4 * mib), Type: model.MemoryCanvas, Contexts: []int{2}, Method: model.MethodPixels},
			{Proc: 2, Type: model.MemoryJavaScript, Contexts: []int{3}, Missing: "the worker did not answer"},
			{Proc: 2, Bytes: model.Known(mib), Type: model.MemoryDOM, Method: model.MethodAPI},
		},
	}
	return dump
}

func (s script) process(id model.ProcessID, parts ...part) model.ProcessSample {
	p := model.ProcessSample{Proc: id}
	p.Profiles = []model.Profile{{Heap: "malloc"}}
	var heap int64
	for _, own := range parts {
		sample := model.Sample{Stack: s.stack(own.stack), AllocatedBytes: own.bytes, AllocatedCount: own.bytes >> 12, Reported: model.Known(0)}
		heap += own.bytes
		if own.node != "" {
			path := "malloc/" + own.node + s.suffix
			p.Nodes, sample.Reported = append(p.Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(own.bytes)}), model.Known(1)
		}
		p.Profiles[0].Samples = append(p.Profiles[0].Samples, sample)
	}
	for i, m := range []model.Mapping{{Path: "[heap]" + s.suffix, Category: model.CategoryMalloc, RSS: heap}, {Path: "[stack]", Category: model.CategoryStacks, RSS: mib}} {
		m.Start, m.Size, m.Perms, m.PSS, m.Anonymous, m.PrivateDirty = uint64(i+1)<<32, uint64(m.RSS), model.PermRead|model.PermWrite, m.RSS, m.RSS, m.RSS
		p.Maps = append(p.Maps, m)
	}
	all, none := model.Known(heap+mib), model.Known(0)
	p.Counters = model.Counters{
		RSS: all, RSSAnon: all, PSS: all, PSSAnon: all, Anonymous: all, PrivateDirty: all, PageTables: model.Known(heap >> 9),
		RSSFile: none, RSSShmem: none, PSSFile: none, PSSShmem: none, Swap: none, SwapPSS: none, PrivateClean: none,
	}
	return p
}

func (s script) stack(functions string) *model.Stack {
	if s.stacks[functions] == nil {
		stack := &model.Stack{}
		for line, name := range strings.Fields(functions) {
			stack.Frames = append(stack.Frames, &model.Frame{Lines: []model.Line{{Function: name + s.suffix, File: "src/" + name + ".c", Number: 10 + line}}})
		}
		s.stacks[functions] = stack
	}
	return s.stacks[functions]
}
