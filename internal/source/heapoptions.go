package source

import "github.com/memcensus/memcensus/internal/model"

// HeapOptions are the settings of --heap, which every profiler follows.
type HeapOptions struct {
	// Interval is the mean number of bytes between samples; 0 records every
	// allocation. If it is unknown, each profiler uses its own default.
	Interval model.Amount
	// Paused enters the processes, but tracks nothing until Profiler.Track is called.
	Paused bool
	// DebugDirs are searched for debug files.
	DebugDirs []string
}

// IntervalOr returns the interval that the user chose, or else the given default.
func (o HeapOptions) IntervalOr(fallback int64) int64 {
	if interval, chosen := o.Interval.Get(); chosen {
		return interval
	}
	return fallback
}

// Resampler is a Profiler whose interval can change while it runs.
type Resampler interface {
	// SetInterval applies to one process, or if pid is 0 to all, future ones too.
	// It does not start tracking. Its status is TrackChanged, TrackNotProfiling
	// or TrackFailed.
	SetInterval(pid int, interval int64) TrackResult
}
