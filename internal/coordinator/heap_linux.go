package coordinator

import (
	"context"
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Attach lets the sources enter the target's processes, now and as new ones
// appear. It comes before Run, and fails only if no source could enter anything.
func (r *Recorder) Attach(ctx context.Context) error {
	var failures []error
	entered := false
	for _, s := range r.sources {
		attacher, ok := s.(source.Attacher)
		if !ok {
			continue
		}
		// The viewer's buttons are live already.
		r.mutex.Lock()
		r.attachers = append(r.attachers, attacher)
		procs := r.group.Procs()
		r.mutex.Unlock()
		if err := attacher.Attach(ctx, procs); err == nil {
			entered = true
		} else if !errors.Is(err, source.ErrNothingToEnter) {
			failures = append(failures, err)
		}
	}
	if entered {
		return nil
	}
	return errors.Join(failures...)
}

// identify returns the proc that a source speaks of, and enters it into the
// recording if it came and went between two polls.
func (r *Recorder) identify(seen model.Proc) model.Proc {
	if proc, ok := r.roster.find(seen.Image); ok {
		return proc
	}
	if !r.finished {
		r.group.Refresh()
		r.recordChanges()
		if proc, ok := r.roster.find(seen.Image); ok {
			return proc
		}
	}
	seen.ID = r.group.NewProcID()
	if parent, ok := r.roster.at(seen.PPID, seen.Start); ok {
		seen.Parent = parent.ID
	}
	if seen.Exit == nil {
		seen.Exit = &model.Exit{Time: r.now()}
	}
	if other, ok := r.roster.at(seen.PID, seen.Start); ok {
		seen.StartTicks = other.StartTicks // another program of the same process
	}
	r.roster.update(seen)
	r.sink.Proc(seen)
	return seen
}

func (r *Recorder) noteFinals() {
	for _, profiler := range r.profilers {
		for _, state := range profiler.Ended() {
			proc := r.identify(state.Proc)
			r.departed.note(state.Proc.Image, proc.ID)
			if i := slices.IndexFunc(r.finals, func(d model.Departure) bool { return d.Proc == proc.ID }); i >= 0 {
				r.finals[i].Profiles = join(r.finals[i].Profiles, state.Profiles)
				r.finals[i].Problems = join(r.finals[i].Problems, state.Problems)
				continue
			}
			r.finals = append(r.finals, model.Departure{Proc: proc.ID, Final: true, Profiles: state.Profiles, Problems: state.Problems})
		}
	}
}
