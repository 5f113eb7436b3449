// Package malloc profiles the native heap of every process that a command starts. A shim inside
// each process reports a sample of its allocations through shared memory. They are tracked in the
// recorder, so they survive whatever happens to the process. agents/malloc/README.md has the design.
package malloc

import (
	"fmt"
	"math/bits"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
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

// ringSlots checks the user's options, and returns the capacity of each program's ring. The
// buffer's size is rounded up to a power of two.
func ringSlots(options source.HeapOptions) (int, error) {
	interval, size := options.IntervalOr(DefaultInterval), options.BufferSize
	switch {
	case interval < 0 || interval > maxInterval:
		return 0, fmt.Errorf("the heap sampling interval is %d bytes: "+
			"give 0 to record every allocation, or a size up to 1 TiB", interval)
	case size == 0 && interval < denseInterval:
		size = exactBuffer
	case size == 0:
		size = sampledBuffer
	case size < minBuffer || size > maxBuffer:
		return 0, fmt.Errorf("the heap buffer is %d bytes: give a size from 64 KiB to 1 GiB", size)
	}
	return 1 << bits.Len(uint(size)-1) / wire.SlotBytes, nil
}
