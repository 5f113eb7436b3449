package source

import (
	"context"
	"errors"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// Profiler is a Source that follows allocations as they happen. It knows
// moments and processes that fall between two dumps.
type Profiler interface {
	// Ended returns the final state of each process that has ended or called
	// exec since the last call, also of those that were too short to be seen.
	Ended() []HeapState
	// PassedPeak returns every process as it stood when the live total was
	// highest, once that peak is clearly over and clearly above the last one
	// returned; otherwise nil. It is called at every poll. With closing set, it
	// returns any higher peak, over or not.
	PassedPeak(closing bool) []HeapState
	// SetTracking starts or stops tracking in one process, or if pid is 0 in all, future ones too.
	SetTracking(ctx context.Context, pid int, on bool) Change
	// SetInterval changes the mean number of bytes between samples likewise. It starts nothing.
	SetInterval(ctx context.Context, pid int, interval int64) Change
	// Overhead is the size of the buffer that it fills inside every process.
	Overhead() int64
}

// HeapState is the heap of one process at one moment.
type HeapState struct {
	// Proc needs its Image, and for a process that may not have been seen also
	// PPID, Name, Args and Start. The recorder finds or assigns the ID.
	Proc model.ProcessInfo
	// Time is that of a peak, if the profiler knows it.
	Time     time.Duration
	Profiles []model.Profile
	Problems []model.Problem
}

// Change is a Profiler's reply to a new setting.
type Change struct {
	Outcome Outcome
	// Reason gives the cause and fix of a failure, whole or partial.
	Reason string
}

// Outcome says what a setting did. Among several profilers the highest counts.
type Outcome int

// The outcomes of a Change.
const (
	// NotApplicable says that none of the processes meant runs the profiler's runtime.
	NotApplicable Outcome = iota
	Failed
	Unchanged
	Changed
)

// ErrNothingToEnter is an Attacher's word that no process runs its runtime yet.
var ErrNothingToEnter = errors.New("no process to enter")

// Attacher is a Source that has to enter processes that are already running.
type Attacher interface {
	// Attach is given the target's processes before the first dump. It fails only
	// if it could enter none; the dumps name the others. If none is its concern it
	// returns ErrNothingToEnter. Once ctx is done it enters no more.
	Attach(ctx context.Context, procs []model.ProcessInfo) error
	// Notice is told of each process that is new or has changed. It must not block.
	Notice(proc model.ProcessInfo)
}
