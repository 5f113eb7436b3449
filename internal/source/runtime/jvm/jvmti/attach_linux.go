package jvmti

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
)

const attachTimeout = 30 * time.Second

var _ source.Attacher = (*instance)(nil)

func notProfiled(reason string) model.Problem {
	return problem("its Java heap is not profiled: " + reason)
}

// Attach implements source.Attacher.
func (i *instance) Attach(ctx context.Context) error {
	if !hotspot.RunsJVM(i.target) {
		return source.ErrNotApplicable
	}
	i.hadChance.Store(true)
	ctx, cancel := context.WithTimeout(ctx, attachTimeout)
	defer cancel()
	err := i.profiler.load(ctx, i.target)
	if errors.Is(err, context.DeadlineExceeded) {
		err = errors.New("it did not load the agent in time; it may be frozen, or in a long collection")
	}
	if err == nil || i.Session() != nil {
		return nil
	}
	if !errors.Is(err, target.ErrExited) {
		i.Fail(notProfiled(err.Error()))
	}
	return fmt.Errorf("the Java agent did not load: %w", err)
}

// attachInBackground is for a JVM that a dump has found without an agent. It begins to attach if
// that is allowed and has not been tried, and returns why the JVM is not profiled, once that is known.
func (i *instance) attachInBackground(subject source.Subject) []model.Problem {
	if i.hadChance.Load() {
		return i.Failure()
	}
	isDue, obstacle := i.profiler.mayAttach(i.target, subject)
	if obstacle != "" {
		return []model.Problem{notProfiled(obstacle)}
	}
	if isDue {
		i.hadChance.Store(true)
		ctx, cancel := context.WithCancel(context.Background())
		var attaching sync.WaitGroup
		attaching.Go(func() { _ = i.Attach(ctx) }) // the next dump gives the reason
		i.stopAttaching = func() { cancel(); attaching.Wait() }
	}
	return nil
}

// load puts the socket, and if need be the library, among the JVM's own files for as long as
// loading takes. So it works across mount and network namespaces.
func (p *profiler) load(ctx context.Context, process target.Process) error {
	client, err := hotspot.Open(process)
	if err != nil {
		return err
	}
	defer client.Close()
	library := p.path
	if !client.Sees(library) {
		// Always the same name, by which the loader knows a library that it already has.
		var ours string
		ours, library = client.InTmp(filepath.Base(p.path))
		if err := client.Create(ours, p.library); err != nil {
			return fmt.Errorf("the agent cannot be put in its /tmp: %w", err)
		}
		defer client.Remove(ours)
	}
	socket, stop, err := agent.ListenBeside(process.Info().PID, p.handshake(true))
	if err != nil {
		return err
	}
	defer stop()

	output, err := client.Run(ctx, "load", library, "true", p.token+","+socket)
	if err != nil {
		return explainRefusal(err)
	}
	// These are the codes of Agent_OnAttach; see agents/jvmti/src/wire.h.
	switch strings.TrimPrefix(strings.TrimSpace(output), "return code: ") {
	case "0":
		return nil
	case "1":
		return errors.New("another memcensus is profiling it; stop that one first")
	case "2":
		return errors.New("the agent could not reach the recorder through a socket in /tmp")
	case "3":
		return errors.New("this JVM lacks the parts of JVMTI that the agent needs")
	}
	return explainRefusal(hotspot.Refusal(output))
}

func explainRefusal(err error) error {
	if errors.Is(err, hotspot.ErrDisabled) {
		return fmt.Errorf("%w, or with 'memcensus run --heap'", err)
	}
	if strings.Contains(err.Error(), "EnableDynamicAgentLoading") {
		return errors.New("it refuses agents while it runs; " +
			"start it with -XX:+EnableDynamicAgentLoading, or with 'memcensus run --heap'")
	}
	return err
}
