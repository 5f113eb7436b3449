package glibc

import (
	"errors"
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// retryPause lets the target finish what it is doing.
	retryPause = 3 * time.Millisecond
	// growthSlack is how much the target may have mapped since its mappings were read.
	growthSlack = 1 << 30
)

// The reasons for giving no sizes that are glibc's own.
var (
	errNotGlibc  = allocator.UnknownVersion{Allocator: "glibc's malloc"}
	errScattered = errors.New("it is not in one piece, because brk failed or the program calls it too; " +
		"`memcensus run --heap` measures such heaps")
	errTooManySuspects = fmt.Errorf("an arena seems to have more than the limit of %d million chunks in its fastbins",
		maxSuspects/1_000_000)
)

// Allocator is glibc's malloc. It keeps nothing between two walks.
type Allocator struct{}

// Name implements allocator.Allocator.
func (Allocator) Name() string { return "glibc" }

// Open implements allocator.Allocator.
func (a Allocator) Open(target.Process) allocator.Walker { return a }

// Detect implements allocator.Walker.
func (Allocator) Detect(maps allocator.Mappings) (int64, bool) {
	return maps.Resident(model.CategoryMalloc), mappings(maps).allocatorData() != nil
}

// Measure implements allocator.Walker. The sizes include malloc's headers.
func (Allocator) Measure(shared *allocator.Walk) (allocator.Usage, error) {
	w := walk{Walk: shared, maps: mappings(shared.Maps), room: shared.Maps.WritableBytes() + growthSlack}
	return w.run()
}

// walk is one pass over the heap of one process.
type walk struct {
	*allocator.Walk
	maps mappings
	// room is how many more addresses the target can credibly claim for malloc.
	room uint64
	// plainLinks is set for glibc before 2.32, which did not scramble fastbins.
	plainLinks bool

	// What the arenas have given so far.
	classes    classes
	arenaHeaps []span
}

// run returns the sizes of the whole heap, or why there are none.
func (w *walk) run() (allocator.Usage, error) {
	malloc, err := w.locate()
	if err != nil {
		return allocator.Usage{}, err
	}
	if malloc.mmappedBytes > w.room {
		return allocator.Usage{}, errNotGlibc
	}

	total := allocator.Usage{
		Live: malloc.mmappedBytes, Advice: allocator.Advice{Release: model.StandardTrim},
		Entries: map[string][]model.Entry{
			model.CategoryMalloc: {model.NumberEntry("arena_count", model.UnitObjects, int64(len(malloc.arenas)))},
			model.MallocLive:     {model.BytesEntry("mmapped_size", malloc.mmappedBytes)},
		},
	}
	for i := range malloc.arenas {
		found, err := w.measureArena(malloc, i, total.IsEstimate)
		if err != nil {
			return allocator.Usage{}, err
		}
		total.Add(found)
		w.room -= found.Live + found.Free
		w.arenaHeaps = append(w.arenaHeaps, found.Mapped...)
	}
	untouched, err := w.findMmapped(malloc)
	if err != nil {
		return allocator.Usage{}, err
	}
	total.Untouched += untouched
	total.Classes, total.Mapped = w.classes.list(), w.arenaHeaps
	return total, nil
}

// measureArena walks an arena until it has stood still for a whole walk, and else estimates it. Damage
// is reported only if it is found twice in the same place. Once the sum is an estimate, waiting is in vain.
func (w *walk) measureArena(malloc *variables, i int, isSumEstimate bool) (allocator.Usage, error) {
	var previous error
	for attempt := range w.Attempts {
		if attempt > 0 {
			time.Sleep(retryPause)
		}
		found, err := w.walkArena(malloc, i, (*arena).measureAtRest)
		isNewDamage := errors.As(err, new(allocator.Damage)) && !errors.Is(err, previous)
		if !isNewDamage && !errors.Is(err, allocator.ErrChanged) {
			return found, err
		}
		previous = err
		if isSumEstimate && !isNewDamage {
			break
		}
	}
	for range w.Attempts {
		found, err := w.walkArena(malloc, i, (*arena).estimate)
		if !errors.As(err, new(allocator.Damage)) && !errors.Is(err, allocator.ErrChanged) {
			return found, err
		}
	}
	return allocator.Usage{}, allocator.ErrChanged
}

func (w *walk) walkArena(
	malloc *variables, i int, measure func(*arena) (allocator.Usage, error),
) (allocator.Usage, error) {
	if err := w.Context.Err(); err != nil {
		return allocator.Usage{}, err
	}
	a, err := w.readArena(malloc, i)
	if err != nil {
		return allocator.Usage{}, err
	}
	found, err := measure(a)
	if err == nil {
		w.classes.add(&a.classes)
	}
	return found, err
}

// measureAtRest fails with ErrChanged unless the arena stands still throughout.
func (a *arena) measureAtRest() (allocator.Usage, error) {
	if a.isLocked() {
		return allocator.Usage{}, allocator.ErrChanged
	}
	w := a.walk
	w.Check = a.checkStill
	defer func() { w.Check = nil }()
	found, err := a.measure()
	if errors.Is(err, errBrokenFastbin) {
		w.plainLinks = !w.plainLinks
		found, err = a.measure()
		if errors.Is(err, errBrokenFastbin) {
			w.plainLinks, err = false, allocator.Damage{What: "a broken fastbin in the arena", Address: a.address}
		}
	}
	if moved := a.checkStill(); moved != nil {
		return allocator.Usage{}, moved
	}
	return found, err
}
