package recorder

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Attach has the profilers enter the target's processes: those that run now, and until ctx is done
// each new one. It comes before Run, and fails only if nothing could be entered.
func (r *Recorder) Attach(ctx context.Context) error {
	if len(r.profilers) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(r.captures.ctx, cancel) // which Close ends
	var members []member
	r.whileRecording(func() {
		r.recordChanges() // so that none of these passes for new
		r.attaching, members = ctx, r.acquire()
	})
	defer r.release(members...)

	var failures []error
	entered := false
	for i := range r.sources {
		count, err := r.attachAll(ctx, i, members)
		entered, failures = entered || count > 0, append(failures, err)
	}
	switch {
	case entered:
		return nil
	case ctx.Err() != nil:
		return errors.New("interrupted before any process was attached to")
	}
	return errors.Join(failures...)
}

// attachAll has source i enter some processes in turn. It returns how many it entered, and an
// error that quotes the first failure.
func (r *Recorder) attachAll(ctx context.Context, i int, members []member) (entered int, err error) {
	var failures []error
	for _, m := range members {
		switch err := m.attach(ctx, i); {
		case err == nil:
			entered++
		case !errors.Is(err, source.ErrNotApplicable):
			failures = append(failures, fmt.Errorf("%s: %w", m.Proc.Label(), err))
		}
	}
	switch len(failures) {
	case 0:
		return entered, nil
	case 1:
		return entered, fmt.Errorf("cannot attach to %w", failures[0])
	}
	return entered, fmt.Errorf("cannot attach to any of the %d processes; %w", len(failures), failures[0])
}

// attach has source i enter the process.
func (m member) attach(ctx context.Context, i int) error {
	if _, isProfiler := m.sources[i].Source.(source.Profiler); isProfiler && ctx.Err() == nil {
		if attacher, ok := m.instance(i).(source.Attacher); ok {
			return attacher.Attach(ctx)
		}
	}
	return source.ErrNotApplicable
}

// attachLater has each source enter a new process after its delay, if that still runs. The mutex is held.
func (r *Recorder) attachLater(proc model.ProcessInfo) {
	ctx := r.attaching
	for i, s := range r.sources {
		if ctx == nil || s.AttachDelay == 0 {
			continue
		}
		time.AfterFunc(s.AttachDelay, func() {
			var m member
			r.whileRecording(func() {
				if now := r.processes.get(proc); now != nil && now.Exit == nil {
					m = r.acquireOne(source.Subject{Proc: *now})
				}
			})
			if m.process != nil {
				defer r.release(m)
				_ = m.attach(ctx, i) // the next dump gives the reason
			}
		})
	}
}
