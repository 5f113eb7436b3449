package recorder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// startSources starts those that the options ask for, in the order of their precedence.
func (r *Recorder) startSources() error {
	options := r.config.Options
	factories := slices.SortedFunc(slices.Values(r.config.Sources), func(a, b source.Factory) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Name, b.Name))
	})
	for _, factory := range factories {
		if factory.Enabled != nil && !factory.Enabled(options) {
			continue
		}
		s, err := factory.New(r.host, options)
		switch {
		case err == nil:
		case options.Command == nil || errors.As(err, new(source.OptionError)):
			return err
		case options.Heap == nil:
			continue // nobody asked for it by name, and a verdict that needs it says so
		default:
			// The command must start even where a profiler cannot, as on a read-only file system.
			text := "not profiled: " + strings.ReplaceAll(err.Error(), "\n", "; ")
			s = &absentProfiler{problems: []model.Problem{{Source: model.HeapProfilerSource, Text: text}}}
		}
		r.sources, r.heaps = append(r.sources, startedSource{factory, s}), append(r.heaps, factory.Heaps...)
		var overhead int64
		if profiler, ok := s.(source.Profiler); ok {
			r.profilers, overhead = append(r.profilers, profiler), profiler.Overhead()
			r.hasProfilesAtStop = r.hasProfilesAtStop || factory.ProfilesAtStop
		}
		if r.poller != nil {
			r.poller.AllowFor(overhead, factory.IsHelper)
		}
	}
	return nil
}

// Prepare gives a command that is about to be run what the sources need in it.
func (r *Recorder) Prepare(command *source.Command) error {
	for _, launcher := range sourcesOf[source.Launcher](r.sources) {
		if err := launcher.Prepare(command); err != nil {
			return err
		}
	}
	return nil
}

// managedRuntimes names the kinds of process whose heap can be dumped, as in "a JVM or Node".
func (r *Recorder) managedRuntimes() string {
	var titles []string
	for _, s := range r.sources {
		if s.Title != "" && !slices.Contains(titles, s.Title) {
			titles = append(titles, s.Title)
		}
	}
	return strings.Join(titles, " or ")
}

// absentProfiler takes the place of a profiler that could not be started, and says why.
type absentProfiler struct {
	problems []model.Problem

	mutex sync.Mutex
	ended []source.HeapState
}

type absentInstance []model.Problem

func (a absentInstance) Collect(context.Context, source.Subject, source.Request) source.Result {
	return source.Result{Report: model.Report{Problems: a}}
}

func (absentInstance) Close() {}

func (a *absentProfiler) Open(target.Process) (source.Instance, bool) {
	return absentInstance(a.problems), true
}

// Exited keeps the reason for a command that was too short for any dump.
func (a *absentProfiler) Exited(proc model.ProcessInfo) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if proc.Root {
		a.ended = append(a.ended, source.HeapState{Proc: proc, Problems: a.problems})
	}
}

func (a *absentProfiler) Ended() (ended []source.HeapState) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	ended, a.ended = a.ended, nil
	return ended
}

func (a *absentProfiler) SetTracking(context.Context, int, bool) source.Change {
	return source.Change{Outcome: source.Failed, Reason: a.problems[0].Text}
}

func (*absentProfiler) SetInterval(context.Context, int, int64) source.Change { return source.Change{} }
func (*absentProfiler) PassedPeak(bool) []source.HeapState                    { return nil }
func (*absentProfiler) Overhead() int64                                       { return 0 }
func (*absentProfiler) Close() error                                          { return nil }
