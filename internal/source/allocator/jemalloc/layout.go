package jemalloc

import (
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

// The record of an extent starts with the same three words in every release.
const (
	atBits     = 0
	atAddress  = 8
	atSize     = 16
	recordSize = 24

	arenaBits = 12
	slabBit   = 1 << arenaBits
	classBits = 8
)

// record is the start of an extent's record.
type record struct {
	bits uint64
	// address is that of a large block, which is put at a random place in the first page.
	address uint64
	// size has a serial number in its low bits.
	size uint64
}

func (r record) span(g geometry) span {
	start := allocator.AlignDown(r.address, g.pageSize())
	return span{Start: start, End: start + allocator.AlignDown(r.size, g.pageSize())}
}

// The states of an extent. Those above retained last for a moment, while free extents are merged.
const (
	active = iota
	dirty
	muzzy
	retained
)

// facts are what the record or the entry of an extent says about its use.
type facts struct {
	state, class uint64
	isSlab       bool
	freeSlots    uint64
}

// bitFields is one arrangement of a record's bits.
type bitFields struct {
	stateShift, stateBits uint
	// hasStateInTree is true if an entry has the state too.
	hasStateInTree bool
}

// allBitFields has those of 5.3, and of 5.1 and 5.2.
var allBitFields = []bitFields{{17, 3, true}, {16, 2, false}}

// sizeClasses are the sizes of blocks, by the index of their class.
type sizeClasses []uint64

// allSizeClasses has those for the usual quantum, and for that of Redis.
var allSizeClasses = []sizeClasses{newSizeClasses(16), newSizeClasses(8)}

const (
	// tellingClasses is a length at which no other table of sizes starts like jemalloc's.
	tellingClasses     = 32
	classesPerDoubling = 4
	largestClass       = 1 << 57
	// Blocks of leastLargePages or more have an extent each.
	leastLargePages = 4
)

func newSizeClasses(quantum uint64) sizeClasses {
	sizes := sizeClasses{wordSize}
	for size, step := 2*uint64(wordSize), quantum; size <= largestClass; size += step {
		sizes = append(sizes, size)
		if size == 2*classesPerDoubling*step {
			step *= 2
		}
	}
	return sizes
}

// size returns that of a class, or 0 for the index that marks an extent without blocks.
func (s sizeClasses) size(class uint64) uint64 {
	if class >= uint64(len(s)) {
		return 0
	}
	return s[class]
}

// roundUp returns the size of the class that holds a block.
func (s sizeClasses) roundUp(size uint64) uint64 {
	i, _ := slices.BinarySearch(s, size)
	return s[min(i, len(s)-1)]
}

// layout is how one build of jemalloc describes its extents.
type layout struct {
	geometry
	bitFields
	sizes sizeClasses
	// padding is what the extent of a large block has beyond the block: a page, or nothing.
	padding uint64
}

func (l *layout) fromRecord(r record) facts {
	field := func(shift, bits uint) uint64 { return r.bits >> shift % (1 << bits) }
	classShift := l.stateShift + l.stateBits
	const smallestBlockBits = 3
	return facts{
		state: field(l.stateShift, l.stateBits), class: field(classShift, classBits), isSlab: r.bits&slabBit != 0,
		freeSlots: field(classShift+classBits, l.pageBits-smallestBlockBits+1),
	}
}

// fromEntry knows of no free slots. Before 5.3 it also takes an extent that was just freed for active.
func (l *layout) fromEntry(tag uint64) (f facts) {
	const stateShift, halfWord = 2, 32
	switch {
	case l.isPacked():
		f.class, f.isSlab = tag>>packedBits, tag&1 != 0
	case l.hasStateInTree:
		f.class, f.isSlab = tag%(1<<halfWord)>>(stateShift+l.stateBits), tag&1 != 0
	default:
		f.class, f.isSlab = tag%(1<<halfWord), tag>>halfWord&1 != 0
	}
	if l.hasStateInTree {
		f.state = tag >> stateShift % (1 << l.stateBits)
	}
	return f
}

const (
	// layoutSamples is about how many extents decide on the layout.
	layoutSamples = 1024
	// A layout is refused if it has fewer than leastAgreement right extents for each wrong one.
	leastAgreement = 3
)

// chooseLayout returns the layout under which the most records agree with their entries and their sizes.
func chooseLayout(at *location, extents []extent) (best layout, err error) {
	bestScore := -1
	for _, fields := range allBitFields {
		for _, sizes := range at.classes {
			l := layout{geometry: at.geometry, bitFields: fields, sizes: sizes}
			if score := l.score(extents); score > bestScore {
				best, bestScore = l, score
			}
		}
	}
	if bestScore < 0 {
		return best, errUnknown
	}
	return best, nil
}

func (l *layout) score(extents []extent) int {
	var agreeing, disagreeing, fitting int
	for i := 0; i < len(extents); i += len(extents)/layoutSamples + 1 {
		e := &extents[i]
		f, earlier := l.fromRecord(e.record), l.fromEntry(e.tag)
		size := l.sizes.size(f.class)
		switch {
		case !e.isSettled(l.geometry) || earlier.state != active || l.sizes.size(earlier.class) == 0:
		case !f.isSlab && (f.state != active || size == 0):
		case f.state != active || f.class != earlier.class:
			disagreeing++
		default:
			agreeing++
			// A slab is the least number of pages that its blocks fill.
			if f.isSlab && e.Size() == size/min(size&-size, l.pageSize())*l.pageSize() ||
				!f.isSlab && e.Size()-size <= l.pageSize() {
				fitting++
			}
		}
	}
	if agreeing < leastAgreement*disagreeing {
		return -1
	}
	return agreeing + fitting
}

// notePadding looks for a large block that does not fill its extent. It is an option, and on by default.
func (l *layout) notePadding(extents []extent) {
	for i := 0; i < len(extents) && l.padding == 0; i++ {
		e := &extents[i]
		f := l.fromRecord(e.record)
		size := l.sizes.size(f.class)
		if !f.isSlab && f.state == active && e.isSettled(l.geometry) && size >= leastLargePages*l.pageSize() &&
			(e.record.address != e.Start || e.Size() > size) {
			l.padding = l.pageSize()
		}
	}
}
