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

// The fields of an arena, as they have been since glibc 2.27.
const (
	fastbinCount = 10
	binCount     = 127

	atLock      = 0
	atFlags     = 4
	atFastbins  = 16
	atTop       = atFastbins + fastbinCount*wordSize
	atBins      = atTop + 2*wordSize
	atLastBin   = atBins + (binCount-1)*2*wordSize
	atNext      = atLastBin + 2*wordSize + 16
	atSystemMem = atNext + 3*wordSize
	arenaSize   = atSystemMem + 2*wordSize
)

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

// The last fields of malloc's parameters, counted from its pointer to the brk heap.
const (
	atMmappedBytes = -2 * wordSize
	atMostMmapped  = -wordSize
)

// settingOffsets says where two 32-bit settings lie, counted the same way: from
// glibc 2.35 on, and before. The limit on mmapped chunks has its default value
// unless malloc is marked as tuned.
var settingOffsets = []struct{ limit, tuned int }{{-32, -24}, {-28, -20}}

const defaultMmapLimit = 65536

type span = allocator.Span
