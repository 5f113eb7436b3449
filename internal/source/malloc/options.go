// Package malloc profiles the native heap of every process that a command
// starts. A shim inside each process reports a sample of its allocations
// through shared memory, and all accounts are kept here, so they survive
// whatever happens to the process. agents/malloc/README.md has the design.
package malloc

import (
	"fmt"
	"math/bits"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// DefaultInterval is the mean number of bytes between two samples.
const DefaultInterval = 64 << 10

const (
	sourceName = model.HeapProfilerSource

	maxInterval = 1 << 40
	minBuffer   = 64 << 10
	maxBuffer   = 1 << 30
	// The default buffers hold what a busy thread writes between two polls.
	sampledBuffer = 1 << 20
	exactBuffer   = 8 << 20
	// denseInterval is the interval below which sampling needs the larger one.
	denseInterval = 8 << 10
)

// Options says how to profile.
type Options struct {
	// Interval is the mean number of bytes between samples; 0 records every
	// allocation.
	Interval int64
	// BufferSize is the size of each program's shared buffer; 0 picks one. It is
	// rounded up to a power of two.
	BufferSize int64
	// Paused loads the shim, but records nothing until Track is called.
	Paused bool
	// ShimPath names a self-built shim to use in place of the embedded one.
	ShimPath string
	// DebugDirs are searched for debug files.
	DebugDirs []string
	// Command is what `run` starts.
	Command []string
}

func (o Options) check() error {
	if o.Interval < 0 || o.Interval > maxInterval {
		return fmt.Errorf("the heap sampling interval is %d bytes: give 0 to record every allocation, or a size up to 1 TiB", o.Interval)
	}
	if o.BufferSize != 0 && (o.BufferSize < minBuffer || o.BufferSize > maxBuffer) {
		return fmt.Errorf("the heap buffer is %d bytes: give a size from 64 KiB to 1 GiB", o.BufferSize)
	}
	return nil
}

// slots returns the capacity of each ring.
func (o Options) slots() int {
	size := uint(o.BufferSize)
	switch {
	case size == 0 && o.Interval < denseInterval:
		size = exactBuffer
	case size == 0:
		size = sampledBuffer
	}
	return 1 << bits.Len(size-1) / wire.SlotBytes
}
