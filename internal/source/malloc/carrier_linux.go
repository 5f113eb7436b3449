package malloc

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// Carrier preloads the shim only so that it brings in a runtime's agent. It profiles nothing.
type Carrier struct {
	source.Source
	source.Launcher
	source.ExitObserver
	profiler *Source
}

// CarrierFactory declares the Carrier.
var CarrierFactory = source.Factory{
	Name: sourceName, Rank: source.AllocatorAgent, Enabled: source.ForForcing,
	New: func(host source.Host, options source.Options) (source.Source, error) {
		s, err := New(host, Options{Interval: DefaultInterval, Paused: true, Command: options.Command})
		return &Carrier{s, s, s, s}, err
	},
}

type carried struct{ instance instance }

// Open implements source.Source.
func (c *Carrier) Open(p target.Process) (source.Instance, bool) {
	return carried{instance{c.profiler, p.Info().PID}}, true
}

// Close implements source.Instance.
func (carried) Close() {}

// Collect implements source.Instance. It reports only what the shim itself takes.
func (c carried) Collect(ctx context.Context, subject source.Subject, request source.Request) (answer source.Result) {
	request.Detail = min(request.Detail, model.Light)
	report := c.instance.Collect(ctx, subject, request).Report
	answer.Nodes, answer.Edges = report.Nodes, report.Edges
	c.instance.source.Ended() // or the processes that have ended would be kept
	return answer
}
