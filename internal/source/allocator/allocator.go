// Package allocator tells live from free memory in the heaps of a running process. It only reads: the
// process is not stopped, and no page of it is faulted in or copied.
//
// Each package below it knows the structures of one allocator. This one has what they share: when a
// heap is walked, how its pages are read, and the nodes that come of it. A process may use several
// allocators, and its nodes are their sum.
package allocator

import (
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// Allocator knows one implementation of malloc. It is safe for concurrent use.
type Allocator interface {
	// Name is what users call it, such as "jemalloc".
	Name() string
	// Open returns its state for one process, and must be cheap.
	Open(process target.Process) Walker
}

// Walker reads one allocator's heap in one process.
type Walker interface {
	// Detect reports whether the process has the allocator, shared or linked in, and the resident
	// bytes with which the cost of a walk grows. It is called in every detailed dump, so it remembers
	// what it has learnt from files.
	Detect(maps Mappings) (bytes int64, isPresent bool)
	// Measure returns the sizes of the whole heap, or an error that completes the sentence "The heap
	// was not walked, because ...". All that it reads is untrusted. For an allocator that the process
	// has and does not use, it returns ErrUnused.
	Measure(walk *Walk) (Usage, error)
}

// Usage is what a walk found, in bytes. Swapped pages count as resident.
type Usage struct {
	// Live is what the program holds, in the sizes that the allocator has given it. Untouched is the
	// part of that which is not resident.
	Live, Untouched uint64
	// Free is what the allocator keeps for later blocks, and FreeResident the part that takes up memory.
	Free, FreeResident uint64
	// Metadata is the resident memory of the allocator's own tables.
	Metadata uint64
	// Releasable is the part of FreeResident that Advice.Release would return to the kernel, and
	// ReleasableShared the part of that which other processes would still map.
	Releasable, ReleasableShared uint64
	// Stranded is the part of FreeResident in slabs that also hold live blocks, and so must stay.
	Stranded uint64
	Advice   Advice
	// Classes divide Live by the size of the blocks. Their Allocator is filled in later.
	Classes []model.SizeClass
	// Mapped holds addresses that are known to be the allocator's, in any order. It may be incomplete.
	Mapped []Span
	// IsEstimate is true if the heap changed so much during the walk that the sizes are not exact.
	IsEstimate bool
	// Entries are further facts for the nodes, by their paths.
	Entries map[string][]model.Entry
}

// Advice says what helps against the free memory of one allocator.
type Advice struct {
	// Release is the subject of "... would return 10 MiB", such as "malloc_trim".
	Release string
	// Compact is a clause that says how to get stranded memory back.
	Compact string
}

// Add adds the sizes of another heap.
func (u *Usage) Add(other Usage) {
	u.Live += other.Live
	u.Untouched += other.Untouched
	u.Free += other.Free
	u.FreeResident += other.FreeResident
	u.Metadata += other.Metadata
	u.Releasable += other.Releasable
	u.ReleasableShared += other.ReleasableShared
	u.Stranded += other.Stranded
	u.IsEstimate = u.IsEstimate || other.IsEstimate
}

// Resident returns all the memory that the heap takes up.
func (u *Usage) Resident() uint64 { return u.Live - u.Untouched + u.FreeResident + u.Metadata }
