package android

import (
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

// StartSampling has the device sample native allocations.
func (r *Recorder) StartSampling(ctx context.Context, sampling Sampling) (err error) {
	r.samplerStart = r.Now()
	r.sampler, err = r.app.startSampler(ctx, r.running, sampling)
	return err
}

// IsSampling reports whether a session has started and not been stopped.
func (r *Recorder) IsSampling() bool { return r.sampler != nil }

// StopSampling adds the device's profiles to the recording. Each is a dump of its own,
// but for the last of each process, which joins a closing dump with the given trigger.
func (r *Recorder) StopSampling(ctx context.Context, trigger model.Trigger) error {
	session := r.sampler
	r.sampler = nil
	if session == nil {
		return nil
	}
	return session.stop(ctx, func(trace *model.Recording) error {
		closing, err := r.Measure(ctx, trigger, model.Light, 0)
		if err != nil {
			closing = &model.Dump{Time: r.Now(), Trigger: trigger, Settled: true, Partial: !errors.Is(err, ErrEnded)}
		}
		closing.Detail, closing.Heaps = model.Detailed, model.Heaps{wellknown.JavaHeap}
		latest := map[model.ProcessID]model.Report{}
		for n := range trace.Dumps {
			dump, err := trace.Load(n)
			if err != nil {
				return err
			}
			dump.Time, dump.Trigger, dump.Partial = min(r.samplerStart+dump.Time, closing.Time-1), model.Periodic, true
			dump.Processes = r.renumber(trace, dump.Processes)
			for _, process := range dump.Processes {
				latest[process.Proc] = process.Report
			}
			if n < len(trace.Dumps)-1 && len(dump.Processes) > 0 {
				if err := r.Store(dump); err != nil {
					return err
				}
			}
		}
		if len(latest) == 0 {
			return errNoProfile
		}
		addFinalProfiles(closing, latest)
		return r.Store(closing)
	})
}

// renumber gives a trace's processes our ids, and drops those that are not the app's.
func (r *Recorder) renumber(trace *model.Recording, processes []model.ProcessSample) (ours []model.ProcessSample) {
	for _, process := range processes {
		var id model.ProcessID
		for known, proc := range r.procs {
			if known.PID == trace.Proc(process.Proc).PID {
				id = max(id, proc.ID)
			}
		}
		if id != 0 {
			ours = append(ours, model.ProcessSample{Proc: id, Report: model.Report{Profiles: process.Profiles, Problems: process.Problems}})
		}
	}
	return ours
}

func addFinalProfiles(dump *model.Dump, reports map[model.ProcessID]model.Report) {
	for _, id := range slices.Sorted(maps.Keys(reports)) {
		report := reports[id]
		if at := slices.IndexFunc(dump.Processes, func(p model.ProcessSample) bool { return p.Proc == id }); at >= 0 {
			dump.Processes[at].Profiles, dump.Processes[at].Problems = report.Profiles, report.Problems
		} else {
			dump.Departed = append(dump.Departed, model.Departure{Proc: id, Final: true, Profiles: report.Profiles, Problems: report.Problems})
		}
	}
}
