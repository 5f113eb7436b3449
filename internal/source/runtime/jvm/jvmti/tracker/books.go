package tracker

import (
	"cmp"
	"math"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// The names of the heaps. The bytes of a reference are those of its object alone.
const (
	JavaHeap   = "java"
	GlobalHeap = "jni"
	WeakHeap   = "jni-weak"
)

const maxObjectBytes = 1 << 35 // an array of 2^31 longs, twice

// Setting is what the books need from their surroundings.
type Setting struct {
	// Time turns a time of the agent into one of the recording, from 0 up.
	Time func(monotonic uint64) time.Duration
	// Open finds the library that the process has at an address.
	Open func(path string, address uint64) Binary
	// Pause is told of each pause of the collector.
	Pause func(start, duration time.Duration)
}

// Status is what the agent has said of itself.
type Status struct {
	// Serial is that of the last command that it has answered.
	Serial  uint64
	Failure string
	// Lost counts the events that it dropped, or that the books had no room for.
	Lost int64
	// OutOfNames is true once stacks and classes are no longer kept.
	OutOfNames bool
	// While every allocation was wanted, the JVM counted FullAllocated bytes, and the
	// agent saw FullSeen of them.
	FullAllocated model.Amount
	FullSeen      int64
}

// Totals are the estimates for the Java heap, and the numbers of references.
type Totals struct {
	AllocatedBytes, AllocatedCount int64
	FreedBytes, FreedCount         int64
	// Untried is what was allocated since the last pause, and so may be garbage.
	UntriedBytes           int64
	GlobalCount, WeakCount int64
}

// Tracker are not safe for concurrent use.
type Tracker struct {
	setting            Setting
	contexts           contexts
	java, global, weak *heap
	status             Status
	allocatedAtPause   float64
}

// New returns empty books.
func New(setting Setting) *Tracker {
	return &Tracker{setting: setting, contexts: newContexts(setting.Open), java: newHeap(JavaHeap), global: newHeap(GlobalHeap), weak: newHeap(WeakHeap)}
}

func count(word uint64) int64 { return int64(min(word, 1<<60)) }

// Apply enters one record, and reports whether it changed the Status.
func (b *Tracker) Apply(r Record) bool {
	switch r.kind {
	case kindAllocate:
		interval := int64(min(r.word(7), math.MaxInt32))
		b.java.interval = cmp.Or(interval, b.java.interval)
		b.allocate(b.java, r, interval)
	case kindFree:
		b.java.free(r.word(1), b.setting.Time(r.word(0)))
	case kindReference:
		if r.word(7) == 0 {
			b.allocate(b.global, r, 0)
		} else {
			b.allocate(b.weak, r, 0)
		}
	case kindDelete:
		b.global.free(r.word(1), b.setting.Time(r.word(0)))
		b.weak.free(r.word(1), b.setting.Time(r.word(0)))
	case kindPause:
		b.allocatedAtPause = b.java.allocated.bytes
		start := b.setting.Time(r.word(0))
		b.setting.Pause(start, max(0, b.setting.Time(r.word(1))-start))
	case kindFailure:
		b.status.Failure = r.text(0)
	case kindStatus:
		b.status.Serial, b.status.Lost = max(b.status.Serial, r.word(0)), count(r.word(1))
		b.status.FullAllocated, b.status.FullSeen = (model.Amount{}), count(r.word(3))
		if int64(r.word(2)) >= 0 {
			b.status.FullAllocated = model.Known(count(r.word(2)))
		}
		return true
	default:
		b.contexts.define(r)
	}
	return false
}

func (b *Tracker) allocate(h *heap, r Record, interval int64) {
	c := &b.contexts
	key := siteKey{cmp.Or(c.stacks[r.word(2)], c.unknown), c.threads[r.word(3)], c.classes[r.word(4)]}
	size := int64(min(max(r.word(5), 1), maxObjectBytes))
	h.allocate(r.word(1), key, object{weight: weightOf(size, interval), size: size, born: b.setting.Time(r.word(0))}, int64(r.word(6)))
}

// Status returns the agent's last word.
func (b *Tracker) Status() Status {
	status := b.status
	status.Lost += b.java.lost + b.global.lost + b.weak.lost
	status.OutOfNames = b.contexts.isFull()
	return status
}

// Totals costs nothing.
func (b *Tracker) Totals() Totals {
	return Totals{
		AllocatedBytes: round(b.java.allocated.bytes), AllocatedCount: round(b.java.allocated.count),
		FreedBytes: round(b.java.freed.bytes), FreedCount: round(b.java.freed.count),
		UntriedBytes: round(b.java.allocated.bytes - b.allocatedAtPause),
		GlobalCount:  int64(len(b.global.live)), WeakCount: int64(len(b.weak.live)),
	}
}

// Snapshot copies the counters, and if asked the lifetimes. It leaves out a kind of
// reference of which none was made.
func (b *Tracker) Snapshot(withHistory bool) (snapshot Snapshot) {
	for _, h := range []*heap{b.java, b.global, b.weak} {
		if h == b.java || len(h.sites) > 0 {
			h.addTo(&snapshot, b.status.Lost, withHistory)
		}
	}
	return snapshot
}
