package webpage

import (
	"context"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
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
		switch {
		case r.parent != nil || pids[r.id] != 0:
		case r.isFrame():
			tr.trace(ctx, r.session, pids)
		default: // a worker of no one page, which may be in any process
			tr.trace(ctx, tr.browser, pids)
		}
		r.pid = pids[r.id]
		if r.Scope == model.ScopeDedicatedWorker {
			r.pid = r.parent.pid
		}
		// The browser does not tell of a frame's crash. It is silent, and has no process.
		if r.isFrame() && r.failure != nil && r.pid == 0 && tr.realms[0].pid != 0 {
			r.failure = devtools.ErrDetached
		}
	}
}

// trace adds to pids what a trace of a moment says.
func (tr *tree) trace(ctx context.Context, session devtools.Session, pids map[string]int) {
	ctx, cancel := within(ctx, tr.FrameTimeout+stuckTracing)
	defer cancel()
	batches, err := gather[struct{ Value []traceEvent }](session, "Tracing.dataCollected", func() error {
		config := devtools.Params{"includedCategories": []string{"disabled-by-default-devtools.timeline"},
			"excludedCategories": []string{"*"}}
		if err := session.Call(ctx, "Tracing.start", devtools.Params{"traceConfig": config}, nil); err != nil {
			return err
		}
		for _, r := range tr.realms {
			// A worker names itself when its thread next runs.
			if r.parent == nil && !r.isFrame() && r.failure == nil {
				_ = evaluate(ctx, r.session, 0, "new Promise(done => setTimeout(done, 0, 0))", new(int))
			}
		}
		_, err := devtools.Await[struct{}](ctx, session, "Tracing.tracingComplete",
			func() error { return session.Call(ctx, "Tracing.end", nil, nil) })
		return err
	})
	if err != nil {
		tr.warn("the browser did not say which process holds which frame (%v)", err)
	}
	for _, batch := range batches {
		for _, event := range batch.Value {
			pids[event.Args.Data.WorkerID] = event.PID
			for _, frame := range event.Args.Data.Frames {
				pids[frame.Frame] = frame.ProcessID
			}
		}
	}
}
