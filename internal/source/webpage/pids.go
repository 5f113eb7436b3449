package webpage

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/devtools"
)

type traceEvent struct {
	PID  int
	Args struct {
		Data struct {
			WorkerID string
			Frames   []struct {
				Frame     string
				ProcessID int
			}
		}
	}
}

// findProcesses gives each realm its pid. The protocol tells it only in the events
// that open a trace.
func (tr *tree) findProcesses(ctx context.Context) {
	pids := map[string]int{}
	for _, r := range tr.realms {
		if r.parent == nil && r.isFrame() {
			events, err := tr.briefTrace(ctx, r.session)
			if err != nil {
				tr.warn("the browser did not say which process holds which frame (%v)", err)
			}
			for _, event := range events {
				pids[event.Args.Data.WorkerID] = event.PID
				for _, frame := range event.Args.Data.Frames {
					pids[frame.Frame] = frame.ProcessID
				}
			}
		}
		if r.pid = pids[r.id]; r.Scope == model.ScopeDedicatedWorker {
			r.pid = r.parent.pid
		}
	}
}

func (tr *tree) briefTrace(ctx context.Context, session devtools.Session) (events []traceEvent, err error) {
	ctx, cancel := within(ctx, tr.Timeout+stuckTracing)
	defer cancel()
	config := devtools.Params{"includedCategories": []string{"disabled-by-default-devtools.timeline"}, "excludedCategories": []string{"*"}}
	if err := session.Call(ctx, "Tracing.start", devtools.Params{"traceConfig": config}, nil); err != nil {
		return nil, err
	}
	batches, err := gather[struct{ Value []traceEvent }](session, "Tracing.dataCollected", func() error {
		_, err := devtools.Await[struct{}](ctx, session, "Tracing.tracingComplete", func() error { return session.Call(ctx, "Tracing.end", nil, nil) })
		return err
	})
	for _, batch := range batches {
		events = append(events, batch.Value...)
	}
	return events, err
}
