// Package tracker follows native heaps: which blocks are live,
// what each stack has allocated and freed, and how all of that stood at the
// peak. It makes no system call.
//
// A Tracker and its heaps need one lock between them. A Snapshot needs none.
package tracker

import (
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// Limits on the recorder's memory. What does not fit is counted as lost.
const (
	maxBlocks  = 16 << 20 // live blocks of all processes; 48 to 96 bytes each
	maxSites   = 2 << 20  // pairs of stack and thread, in all processes
	maxHashes  = 1 << 19  // stack hashes of one process; eight times what the shim remembers
	maxRegions = 1 << 19  // of one process, whose neighbours the kernel may have merged
	maxModules = 1 << 14  // of one process
	// maxBlockBytes is more than any machine has, and keeps sums from overflowing.
	maxBlockBytes = 1 << 44
	// maxRegionBytes is a whole address space. Reservations are far larger than memory.
	maxRegionBytes = 1 << 57
)

// Tracker holds the heaps of one recording.
type Tracker struct {
	interval int64
	stacks   *stackTable
	// recent spares most allocations the two lookups that find their site.
	recent [1 << 12]recentSite

	blocks, sites int
	// nameBytes is the size of the managed functions' names.
	nameBytes int
	// live is the sum over the heaps that are counted, and peak its highest value.
	live, peak int64
	// era changes at each new peak.
	era uint64
}

// New returns an empty tracker for samples that lie interval bytes apart on average.
func New(interval int64) *Tracker {
	stacks := agent.NewStackTable[location]()
	stacks.Trim = trimOperatorNew
	return &Tracker{interval: interval, stacks: stacks, era: 1}
}

// Live returns the bytes that all processes hold now.
func (t *Tracker) Live() int64 { return t.live }

// Peak returns the highest value that Live has had.
func (t *Tracker) Peak() int64 { return t.peak }

func (t *Tracker) grow(bytes int64) {
	t.live += bytes
	if t.live > t.peak {
		t.peak = t.live
		t.era++
	}
}

// oneBlock is 1 in the fixed point of counts, which sampling makes fractional.
const oneBlock = 1 << 12

// weigh returns the bytes and blocks that a recorded block stands for: its own,
// divided by its chance of being recorded.
func (t *Tracker) weigh(size int64) (bytes, count int64) {
	if size >= wire.CertainIntervals*t.interval || size == 0 {
		return size, oneBlock
	}
	weight := agent.Weight(float64(size), t.interval)
	return int64(float64(size)*weight + 0.5), int64(oneBlock*weight + 0.5)
}

// rewindable is a value that can tell what it was at the latest peak. It saves
// itself before its first change in each era, so a new peak costs nothing.
type rewindable[T any] struct {
	now, saved T
	savedIn    uint64
}

func (r *rewindable[T]) edit(era uint64) *T {
	if r.savedIn != era {
		r.saved, r.savedIn = r.now, era
	}
	return &r.now
}

func (r *rewindable[T]) atPeak(era uint64) T {
	if r.savedIn == era {
		return r.saved
	}
	return r.now
}
