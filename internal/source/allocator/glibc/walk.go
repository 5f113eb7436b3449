package glibc

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/target"
)

// usage is what a walk found, in bytes. Sizes include malloc's headers.
type usage struct {
	// live is what the program holds. Untouched is the part of it that is neither
	// resident nor swapped, and mmapped the part outside the arenas.
	live, untouched, mmapped uint64
	// free is what malloc holds, and freeResident the part that takes up memory.
	free, freeResident uint64
	// trim is what malloc_trim would drop, and trimShared the part of that which
	// other processes would still map.
	trim, trimShared uint64
	arenaCount       int
}

func (u *usage) add(arena usage) {
	u.live += arena.live
	u.untouched += arena.untouched
	u.free += arena.free
	u.freeResident += arena.freeResident
	u.trim += arena.trim
	u.trimShared += arena.trimShared
	u.arenaCount++
}

const (
	// checkPeriod is the bytes read between two checks that going on makes sense.
	checkPeriod = 1 << 20
	// retryPause lets the target finish what it is doing.
	retryPause = 3 * time.Millisecond
	// growthSlack is how much the target may have mapped since its mappings were read.
	growthSlack = 1 << 30
)

// walk is one pass over the heap of one process.
type walk struct {
	ctx    context.Context
	memory target.Memory
	maps   mappings
	// attempts is how often an arena is tried before it is given up.
	attempts int

	buffer *[windowSize]byte
	// room is how many more addresses the target can credibly claim for malloc.
	room uint64
	// unchecked counts the bytes read since the last check.
	unchecked uint64
	// watched is the arena that is being walked, if any.
	watched *arena
	// plainLinks is set for glibc before 2.32, which did not scramble fastbins.
	plainLinks bool
}

var buffers = sync.Pool{New: func() any { return new([windowSize]byte) }}

// run returns the sizes of the whole heap, or why there are none.
func (w *walk) run() (usage, error) {
	malloc, err := w.locate()
	if err != nil {
		return usage{}, err
	}
	w.buffer, w.room = buffers.Get().(*[windowSize]byte), w.maps.writableBytes()+growthSlack
	defer buffers.Put(w.buffer)
	if malloc.mmappedBytes > w.room {
		return usage{}, errNotGlibc
	}

	total := usage{live: malloc.mmappedBytes, mmapped: malloc.mmappedBytes}
	for i := range malloc.arenas {
		found, err := w.settledArena(malloc, i)
		if err != nil {
			return usage{}, err
		}
		total.add(found)
		w.room -= found.live + found.free
	}
	untouched, err := w.untouchedInMmapped(malloc.mmappedBytes)
	if err != nil {
		return usage{}, err
	}
	total.untouched += untouched
	return total, nil
}

// settledArena walks an arena until it has stood still for a whole walk. Damage is
// reported only if it is found twice in the same place.
func (w *walk) settledArena(malloc *allocator, i int) (usage, error) {
	var previous error
	for attempt := range w.attempts {
		if attempt > 0 {
			time.Sleep(retryPause)
		}
		found, err := w.walkArena(malloc, i)
		isNewDamage := errors.As(err, new(damage)) && !errors.Is(err, previous)
		if !isNewDamage && !errors.Is(err, errChanged) {
			return found, err
		}
		previous = err
	}
	return usage{}, errChanged
}

func (w *walk) walkArena(malloc *allocator, i int) (usage, error) {
	if err := w.ctx.Err(); err != nil {
		return usage{}, err
	}
	a, err := w.readArena(malloc, i)
	if err != nil {
		return usage{}, err
	}
	w.watched = a
	defer func() { w.watched = nil }()
	found, err := a.measure()
	if errors.Is(err, errBrokenFastbin) {
		w.plainLinks = !w.plainLinks
		found, err = a.measure()
		if errors.Is(err, errBrokenFastbin) {
			w.plainLinks, err = false, damage{"a broken fastbin in the arena", a.address}
		}
	}
	if moved := a.checkStill(); moved != nil {
		return usage{}, moved
	}
	return found, err
}

// advance notes that bytes were read, and ends a walk that is late or overtaken.
func (w *walk) advance(bytes uint64) error {
	w.unchecked += bytes
	if w.unchecked < checkPeriod {
		return nil
	}
	w.unchecked = 0
	if err := w.ctx.Err(); err != nil || w.watched == nil {
		return err
	}
	return w.watched.checkStill()
}
