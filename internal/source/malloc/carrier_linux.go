package malloc

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// carrier preloads the shim only so that it brings in a runtime's agent. It hides that it could profile.
type carrier struct {
	source.Source
	source.Launcher
	source.ExitObserver
	profiler *Source
}

// CarrierFactory declares the source that `run` needs to force collections without --heap.
var CarrierFactory = source.Factory{
	Name: sourceName, Rank: source.AllocatorAgent, Enabled: source.ForForcing,
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		s, err := New(host, source.HeapOptions{Paused: true})
		return carrier{s, s, s, s}, err
	},
}

type carried struct {
	source.Instance
	profiler *Source
}

// Open implements source.Source.
func (c carrier) Open(p target.Process) (source.Instance, bool) {
	instance, ok := c.profiler.Open(p)
	return carried{instance, c.profiler}, ok
}

// Collect implements source.Instance. It reports only what the shim itself takes.
func (c carried) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	request.Detail = min(request.Detail, model.Light)
	report := c.Instance.Collect(ctx, subject, request).Report
	c.profiler.Ended() // or the processes that have ended would be kept
	return source.Result{Report: model.Report{Nodes: report.Nodes, Edges: report.Edges}}
}
