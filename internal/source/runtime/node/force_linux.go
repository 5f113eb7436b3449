package node

import (
	"context"
	"errors"
	"regexp"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// CanForce implements source.Forcer.
func (p *profiled) CanForce() bool { return p.profiler.Manages(p.proc) }

// ForceCollection implements source.Forcer. It goes through the agent or not at all, since
// Node prints a line when its inspector is opened.
func (i *profiled) ForceCollection(ctx context.Context) error {
	p, proc := i.profiler, i.proc
	if problems := p.obstacleOf(proc); problems != nil {
		return errors.New(problems[0].Text)
	}
	a := p.find(proc)
	if a == nil {
		return errors.New("the agent is not in it; let it inherit LD_PRELOAD and the MEMCENSUS variables")
	}
	if err := a.askWithin(ctx, requestTimeout, opUsage); err != nil {
		return err
	}
	if !a.isFarFromLimit() {
		return collectThrough(ctx, a, proc, source.CaptureOptions{})
	}
	return a.askWithin(ctx, workerTimeout, opGC)
}

// isFarFromLimit spares most collections the exact check of V8's limit, which takes a helper
// process. Unless a flag divides the heap otherwise, the old generation has two thirds or more.
func (a *agent) isFarFromLimit() bool {
	for _, file := range []string{"cmdline", "environ"} {
		if words, err := procfs.ReadText(a.proc.PID, file); err != nil || sizeFlag.Match(words) {
			return false
		}
	}
	a.mutex.Lock()
	defer a.mutex.Unlock()
	main := a.usages[mainThread]
	if main == nil {
		return false
	}
	var used int64
	for _, s := range main.Spaces {
		used += clamp(s.Used)
	}
	return used < main.Heap.Limit/3
}

var sizeFlag = regexp.MustCompile(`(space|heap)[-_]size`)

// Meter has an agent in each Node process, as a Profiler has, but only measures and collects.
type Meter struct {
	source.Source
	source.Launcher
	profiler *Profiler
}

// MeterFactory declares the Meter, since Node has no other silent way to collect.
var MeterFactory = source.Factory{
	Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.ForForcing,
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		p, err := NewProfiler(host, source.HeapOptions{Paused: true})
		return &Meter{p, p, p}, err
	},
}

type metered struct{ *profiled }

// Open implements source.Source.
func (m *Meter) Open(p target.Process) (source.Instance, bool) {
	return metered{&profiled{process{p.Info()}, m.profiler}}, true
}

// Collect implements source.Instance. Nobody has asked for these figures, so none counts as missing.
func (m metered) Collect(ctx context.Context, subject source.Subject, r source.Request) (answer source.Result) {
	if a := m.profiler.find(subject.Proc); a != nil && r.Detail > model.Background {
		report := m.profiler.report(ctx, a, source.Request{Detail: model.Light, Explicit: r.Explicit, ProviderTimeout: r.ProviderTimeout})
		answer.Nodes, answer.Edges = report.Nodes, report.Edges
		coverSizes(&answer)
	}
	return answer
}

// Exited implements source.ExitObserver.
func (m *Meter) Exited(proc model.ProcessInfo) {
	p := m.profiler
	p.Exited(proc)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.departed = nil
}
