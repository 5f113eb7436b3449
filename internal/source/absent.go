package source

import (
	"context"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

// AbsentProfiler takes the place of a profiler that could not be started, and says why.
type AbsentProfiler struct {
	Problem model.Problem

	mutex sync.Mutex
	ended []HeapState
}

// Name implements Source.
func (a *AbsentProfiler) Name() string { return a.Problem.Source }

// Collect implements Source.
func (a *AbsentProfiler) Collect(context.Context, Subject, Request) Result {
	return Result{Report: model.Report{Problems: []model.Problem{a.Problem}}}
}

// Forget implements Source. The command may have been too short for any dump.
func (a *AbsentProfiler) Forget(proc model.ProcessInfo) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if proc.Root {
		a.ended = append(a.ended, HeapState{Proc: proc, Problems: []model.Problem{a.Problem}})
	}
}

// Ended implements Profiler.
func (a *AbsentProfiler) Ended() (ended []HeapState) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	ended, a.ended = a.ended, nil
	return ended
}

// PassedPeak implements Profiler.
func (*AbsentProfiler) PassedPeak(bool) []HeapState { return nil }

// Track implements Profiler.
func (a *AbsentProfiler) Track(int, bool) TrackResult {
	return TrackResult{Status: TrackFailed, Reason: a.Problem.Text}
}

// Close implements Source.
func (*AbsentProfiler) Close() error { return nil }
