package node

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	script "github.com/memcensus/memcensus/agents/node"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
)

var _ source.Attacher = (*profiled)(nil)

// Attach implements source.Attacher.
func (p *profiled) Attach(ctx context.Context) error {
	if p.Info().Forked || !isNode(p) {
		return source.ErrNotApplicable
	}
	err := p.profiler.load(ctx, p.Info())
	if err == nil {
		return nil
	}
	if !errors.Is(err, target.ErrExited) && ctx.Err() == nil {
		p.handle.Fail(notProfiled(err.Error()))
	}
	return fmt.Errorf("the agent for V8 did not load: %w", err)
}

// load starts the agent in a process through its inspector.
func (p *profiler) load(ctx context.Context, proc model.ProcessInfo) error {
	admitted, admit := context.WithCancel(context.Background())
	defer admit()
	socket, stop, err := agent.ListenBeside(proc.PID, handshake(p.token, func(conn *agent.Conn, first hello) {
		p.admit(conn, first)
		admit()
	}))
	if err != nil {
		return err
	}
	defer stop()
	text, _ := json.Marshal(settings{
		Socket: socket, Token: p.token, Interval: forV8(p.Defaults()), Recorder: os.Getpid(),
	})
	start := callInto(script.Script, "start", string(text))
	if err := inspect(ctx, inspection{Proc: proc, Expression: start}); err != nil {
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
func (s *session) interrupt(ctx context.Context, ops ...string) error {
	err := s.askTogether(ctx, "", ops)
	if errors.Is(err, context.DeadlineExceeded) {
		return errBusy
	}
	return err
}

// askTogether adds each request to an expression, so that the inspector opens only once.
func (s *session) askTogether(ctx context.Context, expression string, ops []string) error {
	if len(ops) == 0 {
		return inspect(ctx, inspection{Proc: s.Proc, Expression: expression, CloseFirst: true})
	}
	return s.askThrough(ctx, request{Op: ops[0]}, func(line []byte) error {
		return s.askTogether(ctx, fmt.Sprintf(`%sprocess[Symbol.for("memcensus")](%s);`, expression, line), ops[1:])
	})
}

// dismissIfBusy ends the sampling in a process that would not see its socket close.
func (s *session) dismissIfBusy() {
	if errors.Is(s.askWithin(context.Background(), usageTimeout, opUsage), errBusy) {
		ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
		defer cancel()
		_ = s.interrupt(ctx, opLeave)
	}
}
