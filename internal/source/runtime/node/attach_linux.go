package node

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	script "github.com/memcensus/memcensus/agents/node"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	agents "github.com/memcensus/memcensus/internal/source/agent"
)

// newcomerGrace leaves short processes alone: Node tells standard error of each attach.
const newcomerGrace = time.Second

// attacher is the state of a profiler that enters running processes.
type attacher struct {
	ctx     context.Context
	cancel  context.CancelFunc
	known   map[model.ProcessID]bool // guarded by the Profiler's mutex
	pending sync.WaitGroup
}

// Attach implements source.Attacher.
func (p *Profiler) Attach(ctx context.Context, procs []model.ProcessInfo) error {
	a := &attacher{known: map[model.ProcessID]bool{}}
	a.ctx, a.cancel = context.WithCancel(ctx)
	for _, proc := range procs {
		a.known[proc.ID] = true
	}
	p.mutex.Lock()
	p.attacher = a
	p.mutex.Unlock()

	outcome := source.ErrNothingToEnter
	for _, proc := range procs {
		if proc.Forked || !p.Manages(proc) {
			continue
		}
		if err := p.attach(a.ctx, proc); err == nil {
			outcome = nil
		} else if errors.Is(outcome, source.ErrNothingToEnter) {
			outcome = fmt.Errorf("cannot attach to V8 in %s: %w", proc.Label(), err)
		}
	}
	return outcome
}

// Notice implements source.Attacher.
func (p *Profiler) Notice(proc model.ProcessInfo) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	a := p.attacher
	if a == nil || a.ctx.Err() != nil || a.known[proc.ID] || proc.Forked {
		return
	}
	a.known[proc.ID] = true
	a.pending.Go(func() {
		select {
		case <-time.After(newcomerGrace):
			if _, running := statOf(proc); running && p.Manages(proc) {
				_ = p.attach(a.ctx, proc) // the next dump gives the cause
			}
		case <-a.ctx.Done():
		}
	})
}

func (p *Profiler) isAttached() bool {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.attacher != nil
}

// stopAttaching returns once no further process will be entered.
func (p *Profiler) stopAttaching() {
	p.mutex.Lock()
	a := p.attacher
	if a != nil {
		a.cancel()
	}
	p.mutex.Unlock()
	if a != nil {
		a.pending.Wait()
	}
}

// attach loads the agent through the inspector, or notes why it cannot.
func (p *Profiler) attach(ctx context.Context, proc model.ProcessInfo) error {
	err := p.load(ctx, proc)
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if err != nil && p.attacher.known[proc.ID] && !errors.Is(err, errGone) && ctx.Err() == nil {
		p.causes[proc.Image] = err.Error()
	}
	return err
}

func (p *Profiler) load(ctx context.Context, proc model.ProcessInfo) error {
	admitted, admit := context.WithCancel(context.Background())
	defer admit()
	socket, stop, err := listenBeside(proc.PID, handshake{
		Token: p.token, Read: readHello,
		Accept: func(conn *agents.Conn, first hello) { p.admit(conn, first); admit() },
	})
	if err != nil {
		return err
	}
	defer stop()
	wanted := p.defaults()
	expression := callInto(script.Script, "start", p.settingsFor(socket, wanted))
	if err := inspect(ctx, inspection{Proc: proc, Expression: expression}); err != nil {
		return err
	}
	// The agent has connected by now, if it could.
	select {
	case <-admitted.Done():
		return nil
	case <-time.After(portTimeout):
		return fmt.Errorf("its agent could not reach the recorder at %s", socket)
	}
}

// interrupt has the inspector hand requests to an agent whose event loop is busy.
func (a *agent) interrupt(ctx context.Context, ops ...string) error {
	err := a.askTogether(ctx, "", ops)
	if errors.Is(err, context.DeadlineExceeded) {
		return errBusy
	}
	return err
}

// askTogether adds each request to an expression, so that the inspector opens only once.
func (a *agent) askTogether(ctx context.Context, expression string, ops []string) error {
	if len(ops) == 0 {
		return inspect(ctx, inspection{Proc: a.proc, Expression: expression, CloseFirst: true})
	}
	return a.askThrough(ctx, request{Op: ops[0]}, func(line []byte) error {
		return a.askTogether(ctx, fmt.Sprintf(`%sprocess[Symbol.for("memcensus")](%s);`, expression, line), ops[1:])
	})
}

// dismissIfBusy ends the sampling in a process that would not see its socket close.
func (p *Profiler) dismissIfBusy(a *agent) {
	if p.isAttached() && errors.Is(a.askWithin(context.Background(), usageTimeout, opUsage), errBusy) {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = a.interrupt(ctx, opLeave)
	}
}
