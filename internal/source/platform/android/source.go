package android

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// Factory declares the app's one source: the device's heap profiler, and its heap dumps. period is
// the time between two profiles, and duration that of the recording, or 0.
func (p *Platform) Factory(period, duration time.Duration) source.Factory {
	return source.Factory{
		Name: "android", Title: "an Android app", Rank: source.AllocatorAgent, ProfilesAtStop: true,
		Heaps: model.Heaps{wellknown.JavaHeap},
		New: func(host source.Host, options source.Options) (source.Source, error) {
			heap := cmp.Or(options.Heap, &source.HeapOptions{Paused: true})
			return &appSource{platform: p, host: host, isPaused: heap.Paused, sampling: sampling{
				Interval: heap.IntervalOr(defaultInterval), BufferSize: heap.BufferSize,
				Period: period, Longest: cmp.Or(duration, longestSampling) + time.Minute,
			}}, nil
		},
	}
}

// appSource is a source.Profiler that runs sessions of heapprofd.
type appSource struct {
	platform *Platform
	host     source.Host
	isPaused bool
	// first is the outcome of starting the first session.
	first     source.Change
	firstOnce sync.Once

	// mutex is held while a session starts or stops.
	mutex    sync.Mutex
	sampling sampling
	session  *sampler // nil while none runs
	began    time.Duration
}

var (
	_ source.Profiler = (*appSource)(nil)
	_ source.Attacher = (*appProcess)(nil)
)

func (s *appSource) Open(p target.Process) (source.Instance, bool) {
	return &appProcess{s, p.Info()}, true
}

// Attach starts the first session, which covers all of the app's processes, unless that is to wait.
func (p *appProcess) Attach(ctx context.Context) error {
	s := p.source
	if !s.isPaused {
		s.firstOnce.Do(func() { s.first = s.SetTracking(ctx, 0, true) })
	}
	if s.first.Outcome == source.Failed {
		return errors.New(s.first.Reason)
	}
	return nil
}

func (*appSource) Ended() []source.HeapState          { return nil }
func (*appSource) PassedPeak(bool) []source.HeapState { return nil }
func (*appSource) Overhead() int64                    { return 0 }
func (*appSource) Close() error                       { return nil }

var onlyTogether = source.Change{Outcome: source.Failed, Reason: "the device tracks all of the app's processes together; leave out --pid"}

func (s *appSource) SetInterval(_ context.Context, pid int, interval int64) source.Change {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	switch {
	case pid != 0:
		return onlyTogether
	case s.session != nil:
		return source.Change{Outcome: source.Failed, Reason: "the device keeps the interval that it began with; stop tracking first"}
	}
	s.sampling.Interval = interval
	return source.Change{Outcome: source.Unchanged}
}

func (s *appSource) SetTracking(ctx context.Context, pid int, on bool) source.Change {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var err error
	switch {
	case pid != 0:
		return onlyTogether
	case on == (s.session != nil):
		return source.Change{Outcome: source.Unchanged}
	case on:
		var names []string
		for _, subject := range s.platform.Running() {
			names = append(names, subject.Proc.Name)
		}
		s.began = time.Since(s.host.Start())
		s.session, err = s.platform.app.startSampler(ctx, names, s.sampling)
	default:
		err = s.session.stop(ctx, s.addProfiles)
		s.session = nil
	}
	if err != nil {
		return source.Change{Outcome: source.Failed, Reason: err.Error()}
	}
	return source.Change{Outcome: source.Changed}
}

// addProfiles stores each of a session's profiles as a dump of its own, but for the last of each
// process, which waits for the next whole dump.
func (s *appSource) addProfiles(trace *model.Recording) error {
	latest := map[model.ProcessID]model.Report{}
	for n := range trace.Dumps {
		dump, err := trace.Load(n)
		if err != nil {
			return err
		}
		dump.Time, dump.Trigger, dump.Partial = min(s.began+dump.Time, time.Since(s.host.Start())), model.Periodic, true
		dump.Processes = s.platform.renumber(trace, dump.Processes)
		for _, process := range dump.Processes {
			latest[process.Proc] = process.Report
		}
		if n < len(trace.Dumps)-1 && len(dump.Processes) > 0 {
			s.host.Backfill(dump)
		}
	}
	if len(latest) == 0 {
		return errNoProfile
	}
	s.platform.mutex.Lock()
	defer s.platform.mutex.Unlock()
	s.platform.profiles = latest
	return nil
}

// renumber gives a trace's processes our ids, and drops those that are not the app's.
func (p *Platform) renumber(trace *model.Recording, samples []model.ProcessSample) (ours []model.ProcessSample) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	for _, sample := range samples {
		if id := p.idOfPID[trace.Proc(sample.Proc).PID]; id != 0 {
			report := model.Report{Profiles: sample.Profiles, Problems: sample.Problems}
			ours = append(ours, model.ProcessSample{Proc: id, Report: report})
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
			dump.Departed = append(dump.Departed, model.Departure{
				Proc: id, Final: true, Profiles: report.Profiles, Problems: report.Problems,
			})
		}
	}
}

// noCollection is the reply to a request to collect: Android's shell has no command that does so
// and says when it is done.
const noCollection = "memcensus cannot make an Android app collect garbage; `memcensus heap` tells what is reachable in a heap dump"

// appProcess is a source.Capturer of one process's Java heap.
type appProcess struct {
	source *appSource
	proc   model.ProcessInfo
}

func (*appProcess) Collect(context.Context, source.Subject, source.Request) source.Result {
	return source.Result{}
}

func (*appProcess) Close() {}

func (*appProcess) Minimize(context.Context, source.Subject, source.Request) []model.Problem {
	return []model.Problem{{Source: "android", Text: noCollection, Informational: true}}
}

func (p *appProcess) ManagedHeap() (source.ManagedHeap, bool) {
	running := p.source.platform.Running()
	return source.ManagedHeap{Extension: ".hprof", IsMain: len(running) > 0 && running[0].Proc.ID == p.proc.ID}, true
}

func (*appProcess) CollectGarbage(context.Context, source.CaptureOptions) error {
	return errors.New(noCollection)
}
