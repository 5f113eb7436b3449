package node

import (
	"context"
	"errors"
	"regexp"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

// CanForce implements source.Forcer.
func (p *Profiler) CanForce(proc model.ProcessInfo) bool { return p.Manages(proc) }

// ForceCollection implements source.Forcer. It goes through the agent or not at all, since
// Node prints a line when its inspector is opened.
func (p *Profiler) ForceCollection(ctx context.Context, proc model.ProcessInfo) error {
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
		used += believed(s.Used)
	}
	return used < main.Heap.Limit/3
}

var sizeFlag = regexp.MustCompile(`(space|heap)[-_]size`)

// Meter has an agent in each Node process, as a Profiler has, but only measures and collects.
type Meter struct {
	source.Source
	source.Launcher
	source.Capturer
	source.Estimator
	source.Forcer
	profiler *Profiler
}

// NewMeter starts listening for agents.
func NewMeter(host source.Host) (*Meter, error) {
	p, err := NewProfiler(host, source.HeapOptions{Paused: true})
	if err != nil {
		return nil, err
	}
	return &Meter{p, p, p, p, p, p}, nil
}

// Collect implements source.Source. Nobody has asked for these figures, so none counts as missing.
func (m *Meter) Collect(ctx context.Context, subject source.Subject, r source.Request) (answer source.Result) {
	if a := m.profiler.find(subject.Proc); a != nil && r.Detail > model.Background {
		report := m.profiler.report(ctx, a, source.Request{Detail: model.Light, Explicit: r.Explicit, ProviderTimeout: r.ProviderTimeout})
		answer.Nodes, answer.Edges = report.Nodes, report.Edges
	}
	return answer
}

// Forget implements source.Source.
func (m *Meter) Forget(proc model.ProcessInfo) {
	p := m.profiler
	p.Forget(proc)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.departed = nil
}
