package glibc

import (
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
	arenas   []uint64 // the main one first
	brkStart uint64
	// mmappedBytes is malloc's own total of the chunks that have a mapping each.
	mmappedBytes uint64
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
		main, found := findMainArena(data, s.Start)
		a := &variables{}
		switch {
		case found && allocator.Word(data, main+atSystemMem) == 0:
			return nil, allocator.ErrUnused
		case found && a.findParameters(data, w.maps.brkHeap()):
			a.arenas, err = w.listArenas(s.Start + uint64(main))
			return a, err
		case found && swapped == 0 && w.maps.brkHeap() == (span{}):
			return nil, errScattered
		case swapped > 0:
			return nil, allocator.ErrSwapped
		case found:
			return nil, errNotGlibc
		}
	}
	return nil, allocator.ErrUnused // its first call would have set up the bins
}

// findMainArena returns the arena's offset in data. The links of an empty bin point
// just before themselves, and the last bin is never used.
func findMainArena(data []byte, base uint64) (at int, found bool) {
	isEmptyBin := func(at int) bool {
		self := base + uint64(at) - headerSize
		return allocator.Word(data, at) == self && allocator.Word(data, at+wordSize) == self
	}
	for at := 0; at+arenaSize <= len(data); at += wordSize {
		if isEmptyBin(at+atLastBin) && !isEmptyBin(at+atLastBin+2*wordSize) && hasBins(data[at+atBins:]) {
			return at, true
		}
	}
	return 0, false
}

// hasBins reports whether every bin has links. That rules out an earlier empty bin that was taken
// for the last: the first bins would then overlap the last fastbin, which is always null.
func hasBins(data []byte) bool {
	for i := range 2 * binCount {
		if link := allocator.Word(data, i*wordSize); link == 0 || link%wordSize != 0 {
			return false
		}
	}
	return true
}

// findParameters looks for a pointer to the brk heap that follows a plausible set
// of counters about mmapped chunks.
func (a *variables) findParameters(data []byte, brkHeap span) bool {
	for at := -settingOffsets[0].limit; at+wordSize <= len(data); at += wordSize {
		mmapped, mostMmapped := allocator.Word(data, at+atMmappedBytes), allocator.Word(data, at+atMostMmapped)
		if !brkHeap.Holds(allocator.Word(data, at)) || (mmapped|mostMmapped)%target.PageSize != 0 {
			continue
		}
		for _, offsets := range settingOffsets {
			tuned, limit := allocator.HalfWord(data, at+offsets.tuned), allocator.HalfWord(data, at+offsets.limit)
			if tuned == 1 || tuned == 0 && limit == defaultMmapLimit {
				a.brkStart, a.mmappedBytes = allocator.Word(data, at), mmapped
				return true
			}
		}
	}
	return false
}

// listArenas follows the ring of arenas. With a layout other than the one that we
// know, it does not close.
func (w *walk) listArenas(main uint64) ([]uint64, error) {
	for arenas := []uint64{main}; len(arenas) < maxArenas; {
		var link [wordSize]byte
		if err := w.ReadStruct(arenas[len(arenas)-1]+atNext, link[:]); err != nil {
			return nil, err
		}
		next := allocator.Word(link[:], 0)
		if next == main {
			return arenas, nil
		}
		if next%heapAlignment > maxHeapHeader {
			break
		}
		arenas = append(arenas, next)
	}
	return nil, errNotGlibc
}
