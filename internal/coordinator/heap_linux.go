package coordinator

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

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
			if i := slices.IndexFunc(r.finals, func(d model.Departure) bool { return d.Proc == proc.ID }); i >= 0 {
				r.finals[i].Profiles = join(r.finals[i].Profiles, state.Profiles)
				r.finals[i].Problems = join(r.finals[i].Problems, state.Problems)
				continue
			}
			r.finals = append(r.finals, model.Departure{Proc: proc.ID, Final: true, Profiles: state.Profiles, Problems: state.Problems})
		}
	}
}

func (r *Recorder) notePassedHeapPeak(closing bool) {
	for _, profiler := range r.profilers {
		if states := profiler.PassedPeak(closing); states != nil {
			r.heapPeak = states
		}
	}
}

// useHeapPeak replaces a dump's profiles with those of the heap's peak, which
// lies a moment before it.
func (r *Recorder) useHeapPeak(d *draft) {
	running := map[model.ProcID]*model.Process{}
	for i := range d.dump.Processes {
		process := &d.dump.Processes[i]
		process.Profiles, running[process.Proc] = nil, process
	}
	for _, state := range d.states {
		id := r.identify(state.Proc).ID
		if process := running[id]; process != nil {
			process.Profiles = state.Profiles
		} else {
			d.dump.Departed = append(d.dump.Departed, model.Departure{Proc: id, Profiles: state.Profiles})
		}
	}
}
