package node

import (
	"context"
	"errors"
	"regexp"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
)

// CanForce implements source.Forcer.
func (p *profiled) CanForce() bool { return isNode(p) }

// ForceCollection implements source.Forcer. It goes through the agent or not at all, since
// Node prints a line when its inspector is opened.
func (p *profiled) ForceCollection(ctx context.Context) error {
	s := p.handle.Session()
	if s == nil {
		return errors.New("the agent is not in it; let it inherit LD_PRELOAD and the MEMCENSUS variables")
	}
	if s.obstacle != "" {
		return errors.New(notProfiled(s.obstacle).Text)
	}
	if err := s.askWithin(ctx, requestTimeout, opUsage); err != nil {
		return err
	}
	if !s.isFarFromLimit() {
		return s.collectGarbage(ctx, source.CaptureOptions{})
	}
	return s.askWithin(ctx, workerTimeout, opGC)
}

// A collection is sure to fit while one part in safePart of V8's heap limit is in use. Unless a flag
// divides the heap otherwise, the old generation has two thirds or more.
const safePart = 3

// isFarFromLimit reports whether a collection can do without the exact check of V8's limit, which
// takes a helper process.
func (s *session) isFarFromLimit() bool {
	for _, file := range []string{"cmdline", "environ"} {
		if words, err := procfs.ReadText(s.Proc.PID, file); err != nil || sizeFlag.Match(words) {
			return false
		}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	main := s.usages[mainThread]
	if main == nil {
		return false
	}
	var used int64
	for _, s := range main.Spaces {
		used += clamp(s.Used)
	}
	return used < main.Heap.Limit/safePart
}

var sizeFlag = regexp.MustCompile(`(space|heap)[-_]size`)

// meter has an agent in each Node process, as the profiler has, but only measures and collects.
// It hides that it could profile.
type meter struct {
	source.Source
	source.Launcher
	profiler *profiler
}

// MeterFactory declares the source that `run` needs to force collections without --heap, since Node
// has no other silent way to collect.
var MeterFactory = source.Factory{
	Name: sourceName, Rank: source.RuntimeAgent, Enabled: source.ForForcing,
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		p, err := newProfiler(host, agent.Tracking{}, true)
		return meter{p, p, p}, err
	},
}

type metered struct{ *profiled }

// Open implements source.Source.
func (m meter) Open(t target.Process) (source.Instance, bool) {
	instance, ok := m.profiler.Open(t)
	return metered{instance.(*profiled)}, ok
}

// Exited implements source.ExitObserver. It drops the final states, for which nobody will ask.
func (m meter) Exited(proc model.ProcessInfo) {
	m.profiler.Exited(proc)
	m.profiler.Ended()
}

// Collect implements source.Instance. Nobody has asked for these sizes, so none counts as missing.
func (m metered) Collect(ctx context.Context, subject source.Subject, r source.Request) source.Result {
	r.Detail = min(r.Detail, model.Light)
	result := m.profiled.Collect(ctx, subject, r)
	result.Problems = nil
	return result
}
