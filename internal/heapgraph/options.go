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

// Options configure the readers of heap dumps and the analysis. The zero value is ready to use.
type Options struct {
	// MemoryLimit is the most that reading and analysing may take; 0 is no limit.
	MemoryLimit int64
	// Layout says how the runtime lays out objects, for a format that records no sizes.
	// Its syntax is the reader's. If it is empty, the reader infers the layout.
	Layout string
	// Progress, if set, is called with each stage and how far it has come. Total
	// is 0 when that is unknown.
	Progress func(stage string, done, total int64)
}

// Report calls Progress, if it is set.
func (o Options) Report(stage string, done, total int64) {
	if o.Progress != nil {
		o.Progress(stage, done, total)
	}
}

// TooLargeError says that a dump needs more memory or larger indexes than there are.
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

// Cost is the peak memory, in bytes, that reading and analysing a format takes for each object and reference.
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
	const minItems = 1 << 21 // objects and references
	if g.Len()+len(g.Edges) > minItems {
		debug.FreeOSMemory()
	}
}
