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

// ErrNotApplicable is an Attacher's reply for a process that does not run its runtime.
var ErrNotApplicable = errors.New("it does not run this source's runtime")

// Attacher is an Instance of a Profiler that can enter a process which is already running. Unless
// the recorder has started the command, it calls Attach once for each process: before the first
// dump, or Factory.AttachDelay after the process has appeared.
type Attacher interface {
	// Attach returns only once it has let go of the process, also when ctx is done. It may run
	// beside Collect, which reports its failure in later dumps.
	Attach(ctx context.Context) error
}
