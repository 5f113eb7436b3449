package jemalloc

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
)

// maxMapped bounds the stretches that are reported. It is the kernel's default limit of mappings.
const maxMapped = 1 << 16

// tally is the usage of a heap while it is added up.
type tally struct {
	allocator.Usage
	classes map[uint64]*model.SizeClass
	// arenas marks those of the heap that have an extent, and otherArenas counts those of other heaps.
	arenas      [1 << arenaBits]bool
	otherArenas int64
	// padding is the part of Metadata that lies around large blocks.
	padding uint64
	// muzzy is the part of Releasable that the kernel may take when it needs to.
	muzzy uint64
}

func newTally() *tally { return &tally{classes: map[uint64]*model.SizeClass{}} }

func (t *tally) class(size uint64) *model.SizeClass {
	class := t.classes[size]
	if class == nil {
		class = &model.SizeClass{Size: int64(size)}
		t.classes[size] = class
	}
	return class
}

// addSlab takes the pages of a slab that are not resident to be those of its free slots, as far as they go.
func (t *tally) addSlab(size, resident, slotSize uint64, f facts) {
	slots := size / slotSize
	count := slots - min(slots, f.freeSlots)
	live := count * slotSize
	touched := min(live, resident)
	t.Live += live
	t.Untouched += live - touched
	t.Free += size - live
	t.FreeResident += resident - touched
	t.Stranded += resident - touched
	class := t.class(slotSize)
	class.Count += int64(count)
	class.Bytes += int64(live)
	class.Free += int64(size - live)
}

func (t *tally) addFree(size, resident, shared, state uint64) {
	t.FreeResident += resident
	if state == retained {
		// These are only addresses, unless a huge page has brought some of them back.
		t.Free += resident
		return
	}
	t.Free += size
	t.Releasable += resident
	t.ReleasableShared += shared
	if state == muzzy {
		t.muzzy += resident
	}
}

func (t *tally) addMapped(s span) {
	if n := len(t.Mapped); n > 0 && t.Mapped[n-1].End == s.Start {
		t.Mapped[n-1].End = s.End
	} else if n < maxMapped {
		t.Mapped = append(t.Mapped, s)
	}
}

func (t *tally) arenaCount() int64 {
	count := t.otherArenas
	for _, isUsed := range &t.arenas {
		if isUsed {
			count++
		}
	}
	return count
}

// add adds another heap.
func (t *tally) add(other *tally) {
	t.Add(other.Usage)
	t.Mapped = append(t.Mapped, other.Mapped...)
	t.otherArenas += other.arenaCount()
	t.padding += other.padding
	t.muzzy += other.muzzy
	for size, more := range other.classes {
		class := t.class(size)
		class.Count += more.Count
		class.Bytes += more.Bytes
		class.Free += more.Free
	}
}

func (t *tally) usage() allocator.Usage {
	usage := t.Usage
	for _, size := range slices.Sorted(maps.Keys(t.classes)) {
		usage.Classes = append(usage.Classes, *t.classes[size])
	}
	usage.Entries = map[string][]model.Entry{
		model.CategoryMalloc: {model.NumberEntry("arena_count", model.UnitObjects, t.arenaCount())},
		model.MallocFree:     {model.BytesEntry("muzzy_size", t.muzzy)},
		model.MallocMetadata: {model.BytesEntry("padding_size", t.padding)},
	}
	return usage
}
