package tracker

import (
	"cmp"
	"math"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
)

// The names of the heaps. The bytes of a reference are those of its object alone.
const (
	JavaHeap   = "java"
	GlobalHeap = "jni"
	WeakHeap   = "jni-weak"
)

const maxObjectBytes = 1 << 35 // an array of 2^31 longs, twice

// Hooks are what a Tracker needs from its surroundings.
type Hooks struct {
	// Time turns a time of the agent into one of the recording, from 0 up.
	Time func(monotonic uint64) time.Duration
	// Open finds the library that the process has at an address.
	Open func(path string, address uint64) agent.Binary
	// Pause is called for each pause of the collector.
	Pause func(start, duration time.Duration)
}

// Status is the state of the agent, as that has reported it.
type Status struct {
	// Serial is that of the last command that it has answered.
	Serial  uint64
	Failure string
	// Lost counts the events that it dropped, or that the tracker had no room for.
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
	// UncollectedBytes is what was allocated since the last pause, and so may be garbage.
	UncollectedBytes       int64
	GlobalCount, WeakCount int64
}

// Tracker follows the objects and JNI references of one JVM. It is not safe for concurrent use.
type Tracker struct {
	hooks              Hooks
	contexts           contexts
	java, global, weak *heap
	status             Status
	allocatedAtPause   float64
}

// New returns an empty tracker.
func New(hooks Hooks) *Tracker {
	return &Tracker{
		hooks: hooks, contexts: newContexts(hooks.Open),
		java: newHeap(JavaHeap), global: newHeap(GlobalHeap), weak: newHeap(WeakHeap),
	}
}

// count clamps a number of the agent's to what sums can hold.
func count(word uint64) int64 { return int64(min(word, 1<<60)) }

// Apply processes one record, and reports whether it changed the Status.
func (t *Tracker) Apply(r Record) bool {
	switch r.kind {
	case kindAllocate:
		interval := int64(min(r.word(7), math.MaxInt32))
		t.java.interval = cmp.Or(interval, t.java.interval)
		t.allocate(t.java, r, interval)
	case kindFree:
		t.java.free(r.word(1), t.hooks.Time(r.word(0)))
	case kindReference:
		if r.word(7) == 0 {
			t.allocate(t.global, r, 0)
		} else {
			t.allocate(t.weak, r, 0)
		}
	case kindDelete:
		t.global.free(r.word(1), t.hooks.Time(r.word(0)))
		t.weak.free(r.word(1), t.hooks.Time(r.word(0)))
	case kindPause:
		t.allocatedAtPause = t.java.allocated.bytes
		start := t.hooks.Time(r.word(0))
		t.hooks.Pause(start, max(0, t.hooks.Time(r.word(1))-start))
	case kindFailure:
		t.status.Failure = r.text(0)
	case kindStatus:
		t.status.Serial, t.status.Lost = max(t.status.Serial, r.word(0)), count(r.word(1))
		t.status.FullAllocated, t.status.FullSeen = (model.Amount{}), count(r.word(3))
		if int64(r.word(2)) >= 0 {
			t.status.FullAllocated = model.Known(count(r.word(2)))
		}
		return true
	default:
		t.contexts.define(r)
	}
	return false
}

func (t *Tracker) allocate(h *heap, r Record, interval int64) {
	c := &t.contexts
	key := siteKey{cmp.Or(c.stacks[r.word(2)], c.table.Unknown()), c.threads[r.word(3)], c.classes[r.word(4)]}
	size := int64(min(max(r.word(5), 1), maxObjectBytes))
	o := object{weight: float32(agent.Weight(float64(size), interval)), size: size, born: t.hooks.Time(r.word(0))}
	h.allocate(r.word(1), key, o, int64(r.word(6)))
}

// Status returns what the agent last said of itself, with the tracker's own losses.
func (t *Tracker) Status() Status {
	status := t.status
	status.Lost += t.java.lost + t.global.lost + t.weak.lost
	status.OutOfNames = t.contexts.isFull()
	return status
}

// Totals returns the sums so far, which is cheap.
func (t *Tracker) Totals() Totals {
	return Totals{
		AllocatedBytes: round(t.java.allocated.bytes), AllocatedCount: round(t.java.allocated.count),
		FreedBytes: round(t.java.freed.bytes), FreedCount: round(t.java.freed.count),
		UncollectedBytes: round(t.java.allocated.bytes - t.allocatedAtPause),
		GlobalCount:      int64(len(t.global.live)), WeakCount: int64(len(t.weak.live)),
	}
}

// Snapshot copies the counters, and if asked the lifetimes. It leaves out a kind of
// reference of which none was made.
func (t *Tracker) Snapshot(withHistory bool) (snapshot Snapshot) {
	snapshot.name = t.contexts.table.Namer()
	for _, h := range []*heap{t.java, t.global, t.weak} {
		if h == t.java || len(h.sites) > 0 {
			h.addTo(&snapshot, t.status.Lost, withHistory)
		}
	}
	return snapshot
}
