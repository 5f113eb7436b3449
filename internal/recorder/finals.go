package recorder

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// identify returns the proc that a source speaks of, and enters it into the recording if it
// came and went between two polls. isFresh spares a batch of calls all searches but the first.
func (r *Recorder) identify(seen model.ProcessInfo, isFresh *bool) model.ProcessInfo {
	proc, found := r.processes.find(seen.Image)
	if !found && !r.finished && !*isFresh {
		*isFresh = true
		r.platform.Refresh()
		r.recordChanges()
		proc, found = r.processes.find(seen.Image)
	}
	if found {
		// The kernel's record of an exit has no arguments.
		if proc.Exit != nil && proc.Args == nil && seen.Args != nil {
			proc.Args = seen.Args
			r.processes.update(proc)
			r.out.Proc(proc)
		}
		return proc
	}
	seen.ID = r.platform.NewProcessID()
	if parent, ok := r.processes.at(seen.PPID, seen.Start); ok {
		seen.Parent = parent.ID
	}
	if seen.Exit == nil {
		seen.Exit = &model.Exit{Time: r.now()}
	}
	if other, ok := r.processes.at(seen.PID, seen.Start); ok {
		seen.StartTicks = other.StartTicks // another program of the same process
	}
	r.processes.update(seen)
	r.out.Proc(seen)
	return seen
}

// noteFinals collects the last profiles of ended processes. Naming their frames takes long, so the mutex is not held.
func (r *Recorder) noteFinals() {
	if len(r.profilers) == 0 {
		return
	}
	r.sourceCalls.wait()
	var states []source.HeapState
	for _, profiler := range r.profilers {
		states = append(states, profiler.Ended()...)
	}
	r.mutex.Lock()
	defer r.mutex.Unlock()
	isFresh, places := false, map[model.ProcessID]int{}
	for i, final := range r.finals {
		places[final.Proc] = i
	}
	for _, state := range states {
		id := r.identify(state.Proc, &isFresh).ID
		r.departed.note(state.Proc.Image, id)
		if _, found := places[id]; !found {
			places[id], r.finals = len(r.finals), append(r.finals, model.Departure{Proc: id, Final: true})
		}
		final := &r.finals[places[id]]
		final.Profiles, final.Problems = join(final.Profiles, state.Profiles), join(final.Problems, state.Problems)
	}
}

// takeFinals leaves for the next dump those of processes that ended after this one had read them.
// It leaves them all while a heap's peak is still to be stored, since that came first.
func (r *Recorder) takeFinals(d *pendingDump) (taken []model.Departure) {
	running := map[model.ProcessID]bool{}
	isLast := d.trigger == model.AtExit && d.exiting == 0
	if !isLast && (r.heapPeak != nil || r.poller != nil && r.platform.IsOver()) {
		return nil
	}
	for i := 0; i < len(d.dump.Processes) && len(r.finals) > 0 && !isLast; i++ {
		running[d.dump.Processes[i].Proc] = !d.dump.Processes[i].Gone
	}
	r.finals = slices.DeleteFunc(r.finals, func(final model.Departure) bool {
		if !running[final.Proc] {
			taken = append(taken, final)
		}
		return !running[final.Proc]
	})
	return taken
}
