package malloc

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Carrier preloads the shim only so that it brings in a runtime's agent. It profiles nothing.
type Carrier struct {
	source.Source
	source.Launcher
	profiler *Source
}

// NewCarrier prepares the shim for a command.
func NewCarrier(host source.Host, command []string) (*Carrier, error) {
	s, err := New(host, Options{Interval: DefaultInterval, Paused: true, Command: command})
	if err != nil {
		return nil, err
	}
	return &Carrier{s, s, s}, nil
}

// Collect implements source.Source. It reports only what the shim itself takes.
func (c *Carrier) Collect(ctx context.Context, subject source.Subject, request source.Request) (answer source.Result) {
	request.Detail = min(request.Detail, model.Light)
	report := c.profiler.Collect(ctx, subject, request).Report
	answer.Nodes, answer.Edges = report.Nodes, report.Edges
	c.profiler.Ended() // or the processes that have ended would be kept
	return answer
}
