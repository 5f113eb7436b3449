package glibc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// maxDataSize bounds the search in a static program's data.
	maxDataSize = 16 << 20
	// maxArenas is above glibc's default of eight for each core on any machine.
	maxArenas = 1 << 14
)

// variables says where malloc keeps its state in one process.
type variables struct {
	layout
	arenas   []uint64 // the main one first
	brkStart uint64
	// mmappedBytes and mmappedCount are malloc's own totals of the chunks that have a mapping each.
	mmappedBytes, mmappedCount uint64
}

// locate finds malloc's variables by their shape.
func (w *walk) locate() (*variables, error) {
	for _, s := range w.maps.allocatorData() {
		// Absent pages read as zeros. Malloc has written its variables, so they are not among those.
		data := make([]byte, min(s.Size(), maxDataSize))
		_, swapped, err := target.ReadSparse(w.Memory, data, s.Start)
		if err != nil {
			return nil, allocator.AsDamage(err, s.Start)
		}
		top, found := findMainTop(data, s.Start)
		if !found && swapped == 0 {
			continue
		}
		v := &variables{}
		switch {
		case found && !hasMemory(data[top:]):
			return nil, allocator.ErrUnused
		case found && v.findParameters(data, w.maps.brkHeap()):
			return v, w.findArenas(v, s.Start+uint64(top), data[top:])
		case swapped > 0:
			return nil, allocator.ErrSwapped
		case w.maps.brkHeap() == (span{}):
			return nil, errScattered
		}
		return nil, errNotGlibc
	}
	return nil, allocator.ErrUnused // its first call would have set up the bins
}

// findMainTop returns the offset in data of the main arena's top chunk. The links of an empty bin
// point just before themselves, and the last bin is never used.
func findMainTop(data []byte, base uint64) (at int, found bool) {
	isEmptyBin := func(at int) bool {
		self := base + uint64(at) - headerSize
		return allocator.Word(data, at) == self && allocator.Word(data, at+wordSize) == self
	}
	for at := 0; at+topToEnd <= len(data); at += wordSize {
		if isEmptyBin(at+topToLastBin) && !isEmptyBin(at+topToLastBin+2*wordSize) && hasBins(data[at+topToBins:]) {
			return at, true
		}
	}
	return 0, false
}

// hasBins reports whether every bin has links. That rules out an earlier empty bin that was taken
// for the last: the first bins would then overlap the lock or the last fastbin, which is always null.
func hasBins(data []byte) bool {
	for i := range 2 * binCount {
		if link := allocator.Word(data, i*wordSize); link == 0 || link%wordSize != 0 {
			return false
		}
	}
	return true
}

// hasMemory reports whether an arena, given from its top chunk on, has taken any from the kernel. The
// field is its size or, in the oldest releases, its greatest size.
func hasMemory(arena []byte) bool { return allocator.Word(arena, topToEnd-2*wordSize) != 0 }

// findParameters looks for a pointer to the brk heap that follows a plausible set
// of counters about mmapped chunks.
func (v *variables) findParameters(data []byte, brkHeap span) bool {
	for at := 5 * wordSize; at+wordSize <= len(data); at += wordSize {
		if !brkHeap.Holds(allocator.Word(data, at)) {
			continue
		}
		for _, offsets := range parameterOffsets {
			mmapped, most := allocator.Word(data, at+offsets.mmapped), allocator.Word(data, at+offsets.mmapped+wordSize)
			tuned, limit := allocator.HalfWord(data, at+offsets.tuned), allocator.HalfWord(data, at+offsets.limit)
			if (mmapped|most)%target.PageSize == 0 && (tuned == 1 || tuned == 0 && limit == defaultMmapLimit) {
				v.brkStart, v.mmappedBytes = allocator.Word(data, at), mmapped
				v.mmappedCount = uint64(allocator.HalfWord(data, at+offsets.count))
				return true
			}
		}
	}
	return false
}

// findArenas tries each layout on the ring of arenas, which closes only with the right one. top is the
// address of the main arena's top chunk, and fields is what lies there.
func (w *walk) findArenas(v *variables, top uint64, fields []byte) error {
	for _, candidate := range []layout{middleLayout, newLayout, oldLayout} {
		arenas, err := w.listArenas(top-uint64(candidate.atTop), allocator.Word(fields, topToNext), candidate)
		if errors.Is(err, errNotGlibc) || errors.As(err, new(allocator.Damage)) {
			continue
		}
		// No arena has as many threads as the smallest has bytes.
		afterLinks := allocator.Word(fields, topToNext+2*wordSize)
		candidate.lacksThreadCount = candidate == oldLayout && afterLinks >= target.PageSize
		v.layout, v.arenas = candidate, arenas
		return err
	}
	return errNotGlibc
}

func (w *walk) listArenas(main, next uint64, l layout) ([]uint64, error) {
	arenas := []uint64{main}
	for next != main {
		if next%heapAlignment > maxHeapHeader || len(arenas) == maxArenas {
			return nil, errNotGlibc
		}
		arenas = append(arenas, next)
		var link [wordSize]byte
		if err := w.ReadStruct(next+uint64(l.atTop+topToNext), link[:]); err != nil {
			return nil, err
		}
		next = allocator.Word(link[:], 0)
	}
	return arenas, nil
}
