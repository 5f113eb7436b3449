package source

import (
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/debuginfod"
)

// Options are the user's choices that sources follow.
type Options struct {
	// Command is what `run` starts, and nil for processes that were already running.
	Command []string
	// Heap is nil unless allocations are to be profiled.
	Heap *HeapOptions
	// Browser has browsers asked for their own accounts, for at most BrowserTimeout.
	Browser        bool
	BrowserTimeout time.Duration
	// ForceCollections is true if runtimes will be made to collect their garbage now and then.
	ForceCollections bool
}

// HeapOptions are the settings of --heap, which every profiler follows.
type HeapOptions struct {
	// Interval is the mean number of bytes between samples; 0 records every
	// allocation. If it is unknown, each profiler uses its own default.
	Interval model.Amount
	// BufferSize is that of the memory shared with each process; 0 picks one.
	BufferSize int64
	// Paused enters the processes, but tracks nothing until that is asked for.
	Paused bool
	// ShimPath names a self-built shim to use in place of the embedded one.
	ShimPath string
	// DebugDirs are searched for debug files.
	DebugDirs []string
	// Servers, unless nil, are asked for the debug files that stacks need. No profiler waits for them.
	Servers *debuginfod.Client
}

// IntervalOr returns the interval that the user chose, or else the given default.
func (o HeapOptions) IntervalOr(fallback int64) int64 {
	return o.Interval.Or(model.Known(fallback)).OrZero()
}

// WithHeap is the Factory.Enabled of a profiler.
func WithHeap(o Options) bool { return o.Heap != nil }

// WithBrowser is the Factory.Enabled of a browser's source.
func WithBrowser(o Options) bool { return o.Browser }

// ForForcing is the Factory.Enabled of a source that stands in for a profiler, where a runtime
// cannot be made to collect without an agent.
func ForForcing(o Options) bool { return o.ForceCollections && o.Heap == nil }

// OptionError is a failure to start a source for which the options are at fault, not the machine.
type OptionError struct{ Err error }

func (e OptionError) Error() string { return e.Err.Error() }
