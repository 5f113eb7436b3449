package tcmalloc

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

// The page heap has a cache of pages' classes, the root of its map, a pointer to a function, two sets, two
// lists of free spans for each length up to 1 MiB, and its statistics.
const (
	classCacheSize = 512 << 10
	addressBits    = 48
	// A build may choose pages of 8 to 256 KiB.
	leastPageShift, mostPageShift = 13, 18
	listedLengthShift             = 20
	// A set has one size in GNU's C++ library, and another in LLVM's.
	gnuSetSize, llvmSetSize = 48, 24

	atSystemBytes, statisticsSize = 0, 32
)

// The size map has an array of the number of blocks that move between caches at once, and then one of
// their sizes. Those have 96 entries in early releases.
const (
	fewerClasses, maxClasses = 96, 128
	largestClass             = 256 << 10
	intSize                  = 4
)

// The central list of a class has a lock, the class, two lists of spans, two counters and the transfer cache.
const (
	centralListSize = 1216
	atCentralClass  = 8
	atCentralLists  = 16
	atSpanCount     = 112
	atFreeCount     = 120
	atUsedSlots     = 1152
	maxSlots        = 64
)

const (
	// maxSuspects bounds the places among a module's variables that are examined for each structure.
	maxSuspects = 1 << 16
	// nearby is how far from the page heap tcmalloc's other variables may lie.
	nearby = 4 << 20
)

// variables says where one copy of tcmalloc keeps its state.
type variables struct {
	pageShift, leafBits int
	root                span
	statistics          uint64
	// central is the list of the first class, which is number 1.
	central uint64
	// classes is indexed by the number of the class.
	classes []class
	// all is a part of the module's data that holds all the variables.
	all span
}

type class struct{ size, batch uint64 }

// suspects are the places that one word suggests for each structure.
type suspects struct {
	// heads are the second links of what may be the records that head lists of spans.
	heads        []uint64
	sizes, lists []uint64
}

// findVariables looks for the three structures in a module's data.
func findVariables(r *allocator.Reader, data span) (*variables, error) {
	var s suspects
	// at and before are the addresses of the last two words that were not zero.
	var at, before, previous uint64
	note := func(list *[]uint64, address uint64) {
		if len(*list) < maxSuspects {
			*list = append(*list, address)
		}
	}
	swapped := r.Words(data, func(address, value uint64) {
		isPair := at == address-wordSize
		switch {
		case isPair && before == address-spanSize && (value|previous)%wordSize == 0:
			note(&s.heads, address)
		case value == 8<<32: // the sizes 0 and 8
			note(&s.sizes, address)
		case value == 16<<32|8: // the sizes 8 and 16
			note(&s.sizes, address-intSize)
		case previous == 1 && at == address-(atCentralLists+atNext-atCentralClass):
			note(&s.lists, at-atCentralClass)
		}
		at, before, previous = address, at, value
	})
	if swapped != nil && !errors.Is(swapped, allocator.ErrSwapped) {
		return nil, swapped
	}

	v := &variables{}
	if !v.findPageHeap(r, s.heads) ||
		!slices.ContainsFunc(s.sizes, func(at uint64) bool { return v.takeSizes(r, at) }) ||
		!slices.ContainsFunc(s.lists, func(at uint64) bool { return v.takeCentralLists(r, at) }) {
		return nil, cmp.Or(swapped, error(allocator.UnknownVersion{Allocator: name}))
	}
	v.all = span{Start: max(data.Start+nearby, v.root.Start) - nearby, End: min(data.End, v.root.End+nearby)}
	return v, nil
}

// findPageHeap looks for a run of list heads, whose length gives the size of a page. Heads has all of the
// run but its first.
func (v *variables) findPageHeap(r *allocator.Reader, heads []uint64) bool {
	for len(heads) > 0 {
		length := 1
		for length < len(heads) && heads[length] == heads[length-1]+spanSize {
			length++
		}
		count, first := uint64(length+1), heads[0]-atPrevious-spanSize
		heads = heads[length:]
		v.pageShift = listedLengthShift + 1 - bits.TrailingZeros64(count)
		if bits.OnesCount64(count) == 1 && v.pageShift >= leastPageShift && v.pageShift <= mostPageShift &&
			v.takePageHeap(r, first, first+count*spanSize) {
			return true
		}
	}
	return false
}

// takePageHeap finds the root of the map from the lists that follow it.
func (v *variables) takePageHeap(r *allocator.Reader, lists, statistics uint64) bool {
	const before = 2*gnuSetSize + wordSize
	data, err := r.At(lists-before, before)
	if err != nil {
		return false
	}
	// With the smaller sets, this word would be an entry of the root for addresses that no process has.
	end := lists - before
	if allocator.Word(data, 0) == 0 {
		end = lists - 2*llvmSetSize - wordSize
	}
	pageBits := addressBits - v.pageShift
	v.leafBits, v.statistics = (pageBits+1)/2, statistics
	v.root = span{Start: end - wordSize<<(pageBits-v.leafBits), End: end}
	return v.root.Start < end
}

// takeSizes reads the size classes, if their sizes are at an address.
func (v *variables) takeSizes(r *allocator.Reader, address uint64) bool {
	const arraySize = maxClasses * intSize
	data, err := r.At(address-arraySize, 2*arraySize)
	if err != nil {
		return false
	}
	entry := func(i int) uint64 { return uint64(allocator.HalfWord(data, arraySize+i*intSize)) }
	for _, length := range []int{maxClasses, fewerClasses} {
		v.classes = []class{{}}
		for i := 1; i < length && entry(-length) == 0 && entry(i) > entry(i-1) && entry(i-length) > 0; i++ {
			v.classes = append(v.classes, class{entry(i), entry(i - length)})
			if entry(i) == largestClass {
				return true
			}
		}
	}
	return false
}

// takeCentralLists reports whether the list of the first class is at an address, and the others follow.
func (v *variables) takeCentralLists(r *allocator.Reader, address uint64) bool {
	v.central = address
	for number := 1; number < len(v.classes); number++ {
		data, err := r.At(v.centralList(number), centralListSize)
		if err != nil || allocator.Word(data, atCentralClass) != uint64(number) {
			return false
		}
	}
	return true
}

func (v *variables) centralList(number int) uint64 {
	return v.central + uint64(number-1)*centralListSize
}
