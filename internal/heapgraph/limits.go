package heapgraph

import (
	"fmt"
	"math"
	"runtime/debug"
)

// The most that 32-bit indexes can address.
const (
	MaxObjects    = math.MaxInt32 - 1
	MaxReferences = math.MaxUint32 - 1
)

// Options are what every reader and the analysis take. The zero value is ready to use.
type Options struct {
	// MemoryLimit is the most that reading and analysing may take; 0 is no limit.
	MemoryLimit int64
	// Progress, if set, is told of each stage and of how far it has come. Total
	// is 0 when that is unknown.
	Progress func(stage string, done, total int64)
}

// Report passes progress on.
func (o Options) Report(stage string, done, total int64) {
	if o.Progress != nil {
		o.Progress(stage, done, total)
	}
}

// TooLargeError refuses a dump before the memory for it is taken.
type TooLargeError struct {
	Objects, References int64
	NeededBytes         int64
	LimitBytes          int64 // 0 when the indexes are the limit
}

func (e *TooLargeError) Error() string {
	need := fmt.Sprintf("a heap of %d objects and %d references needs about %d MiB of memory",
		e.Objects, e.References, e.NeededBytes>>20+1)
	if e.LimitBytes == 0 {
		return fmt.Sprintf("%s and 64-bit indexes; the limit is %d objects and %d references, so dump a smaller heap",
			need, MaxObjects, uint32(MaxReferences))
	}
	return fmt.Sprintf("%s, but only %d MiB may be used", need, e.LimitBytes>>20)
}

// Cost is the peak memory that a format takes for each part of a heap.
type Cost struct{ PerObject, PerReference int64 }

// Admit returns a TooLargeError if a heap of this size cannot be analysed.
func (o Options) Admit(objects, references int64, cost Cost) error {
	const huge = 1 << 50 // keeps the product from overflowing
	needed := min(objects, huge)*cost.PerObject + min(references, huge)*cost.PerReference
	switch {
	case objects > MaxObjects || references > MaxReferences:
		return &TooLargeError{objects, references, needed, 0}
	case o.MemoryLimit > 0 && needed > o.MemoryLimit:
		return &TooLargeError{objects, references, needed, o.MemoryLimit}
	}
	return nil
}

// reclaim frees the arrays of the last stage before the next one takes its own.
// Left to its pacing, the collector would let the peak double.
func (g *Graph) reclaim() {
	const worthwhile = 1 << 21
	if g.Len()+len(g.Edges) > worthwhile {
		debug.FreeOSMemory()
	}
}
