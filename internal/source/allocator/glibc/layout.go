package glibc

import "github.com/memcensus/memcensus/internal/source/allocator"

// A chunk of 64-bit glibc opens with two words: the size of the chunk before it,
// if that is free, and its own size with three flags.
const (
	wordSize     = allocator.WordSize
	headerSize   = 2 * wordSize
	minChunkSize = 2 * headerSize

	previousInUse = 1
	isMmapped     = 2
	inOtherArena  = 4
	flagBits      = previousInUse | isMmapped | inOtherArena

	// freeHeaderSize includes the four links of a free chunk, which a trim spares.
	freeHeaderSize = headerSize + 4*wordSize
)

// An arena opens with its lock and flags. Its other fields are counted from its top chunk, since
// what lies between differs among releases.
const (
	fastbinCount = 10
	binCount     = 127

	atLock  = 0
	atFlags = 4

	topToBins    = 2 * wordSize
	topToLastBin = topToBins + (binCount-1)*2*wordSize
	topToNext    = topToLastBin + 2*wordSize + 16
	// topToEnd is for the releases that count an arena's threads, before the two sizes that end it.
	topToEnd = topToNext + 5*wordSize
)

// layout is how one range of releases lays out its arenas and chunks.
type layout struct {
	atTop int
	// hasFastbins is true if the fastbins lie just before the top chunk.
	hasFastbins bool
	// mmappedTail is the end of a chunk's own mapping that its size leaves out.
	mmappedTail uint64
	// lacksThreadCount is true before 2.23, unless a distribution has added that field.
	lacksThreadCount bool
}

// The layouts: from glibc 2.27 to 2.42, from 2.43 on, and up to 2.26.
var (
	middleLayout = layout{atTop: 16 + fastbinCount*wordSize, hasFastbins: true}
	newLayout    = layout{atTop: 8, mmappedTail: headerSize}
	oldLayout    = layout{atTop: 8 + fastbinCount*wordSize, hasFastbins: true}
)

func (l layout) atFastbins() int { return l.atTop - fastbinCount*wordSize }

func (l layout) arenaSize() int {
	if l.lacksThreadCount {
		return l.atTop + topToEnd - wordSize
	}
	return l.atTop + topToEnd
}

// atSystemMem is the offset of the bytes that an arena has from the kernel.
func (l layout) atSystemMem() int { return l.arenaSize() - 2*wordSize }

// notContiguous is an arena's flag for memory that did not all come from brk.
const notContiguous = 2

// An arena other than the main one lives in a chain of aligned heaps. Each opens
// with its arena, the heap before it, and its size.
const (
	heapAlignment = 64 << 20

	atHeapArena    = 0
	atHeapPrevious = wordSize
	atHeapSize     = 2 * wordSize
	heapFieldsSize = 3 * wordSize
	maxHeapHeader  = 64
)

// parameterOffsets says where some of malloc's parameters lie, counted from its pointer to the brk heap:
// from glibc 2.35 on, from 2.24 on, and before. mmapped is the bytes of mmapped chunks, which their
// maximum follows. The limit on their count has its default value unless malloc is marked as tuned.
var parameterOffsets = []struct{ count, limit, tuned, mmapped int }{
	{-36, -32, -24, -16}, {-32, -28, -20, -16}, {-40, -36, -28, -24},
}

const defaultMmapLimit = 65536

type span = allocator.Span
