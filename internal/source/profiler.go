package source

import (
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
	// Track starts or stops tracking in one process, or in all if pid is 0.
	Track(pid int, on bool) TrackResult
}

// Filler is a Source that fills a buffer inside every process.
type Filler interface {
	// Overhead is that buffer's size.
	Overhead() int64
}

// HeapState is the heap of one process at one moment.
type HeapState struct {
	// Proc needs its Image, and for a process that may not have been seen also
	// PPID, Name, Args and Start. The coordinator finds or assigns the ID.
	Proc model.ProcessInfo
	// Time is that of a peak, if the profiler knows it.
	Time     time.Duration
	Profiles []model.Profile
	Problems []model.Problem
}

// TrackStatus is the outcome of starting or stopping allocation tracking.
type TrackStatus string

// The outcomes of Profiler.Track.
const (
	TrackStarted        TrackStatus = "started"
	TrackStopped        TrackStatus = "stopped"
	TrackAlreadyRunning TrackStatus = "already running"
	TrackNotRunning     TrackStatus = "not running"
	TrackFailed         TrackStatus = "failed"
	// TrackNotProfiling says that no process meant runs the profiler's runtime. With
	// pid 0 the request still holds for those that start later.
	TrackNotProfiling TrackStatus = "not profiling"
	// TrackChanged says that tracking goes on with a new interval.
	TrackChanged TrackStatus = "changed"
)

// TrackResult is a TrackStatus with the cause and fix of a failure, whole or partial.
type TrackResult struct {
	Status TrackStatus
	Reason string
}
