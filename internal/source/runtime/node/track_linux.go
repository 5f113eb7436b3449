package node

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/source"
)

// requestTimeout is how long a person's request waits for the event loop.
const requestTimeout = 2 * time.Second

// tracking is what the user wants of the sampler.
type tracking struct {
	on       bool
	interval int64
}

func (t tracking) forV8() int64 {
	if !t.on {
		return 0
	}
	return v8Interval(t.interval)
}

func (p *Profiler) defaults() tracking {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.tracking
}

func (a *agent) retrack(wanted tracking) error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	return a.ask(ctx, request{Op: opTrack, Interval: wanted.forV8()})
}

// adjust changes the tracking of one process, or of all if pid is 0.
func (p *Profiler) adjust(pid int, change func(*tracking), unchanged source.Outcome) source.Change {
	p.mutex.Lock()
	if pid == 0 {
		change(&p.tracking)
	}
	result := source.Change{}
	var chosen []*agent
	for _, a := range p.agents {
		if (pid == 0 || pid == a.proc.PID) && !a.isDone() && !a.samplerTaken {
			chosen, result.Outcome = append(chosen, a), unchanged
		}
	}
	p.mutex.Unlock()

	var asking sync.WaitGroup
	late := make([]bool, len(chosen))
	for i, a := range chosen {
		a.mutex.Lock()
		before := a.tracking
		change(&a.tracking)
		wanted := a.tracking
		a.mutex.Unlock()
		if wanted.forV8() != before.forV8() {
			result.Outcome = source.Changed
			asking.Go(func() { late[i] = errors.Is(a.retrack(wanted), errBusy) })
		}
	}
	asking.Wait()
	var reasons []string
	for i, a := range chosen {
		if late[i] {
			reasons = append(reasons, fmt.Sprintf("%s follows once its event loop turns", a.proc.Label()))
		}
	}
	result.Reason = strings.Join(reasons, "; ")
	return result
}

// SetTracking implements source.Profiler. After a stop, the profile stays as it was then.
func (p *Profiler) SetTracking(_ context.Context, pid int, on bool) source.Change {
	return p.adjust(pid, func(t *tracking) { t.on = on }, source.Unchanged)
}

// SetInterval implements source.Profiler.
func (p *Profiler) SetInterval(_ context.Context, pid int, interval int64) source.Change {
	return p.adjust(pid, func(t *tracking) { t.interval = interval }, source.Changed)
}
