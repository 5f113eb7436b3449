package mimalloc

import (
	"cmp"
	"errors"
	"math/bits"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// maxPointers bounds those among a module's variables that are followed.
	maxPointers = 1 << 16
	// headerSize is what is read of the structure that one points to.
	headerSize = 256

	// The page map has so many entries at its root, for addresses of 39 to 48 bits.
	leastRootEntries, mostRootEntries = 1 << 10, 1 << 19
	maxRootMapping                    = 2 * mostRootEntries * wordSize

	// An arena's header points to mimalloc's variables. Its counts of all slices and of its own follow at
	// the first of these offsets up to 3.1, at the second up to 3.4, and then at the third, after its start.
	atSubprocess                            = 24
	atOldCounts, atCounts, atNewCounts      = 32, 40, 48
	atArenaStart                            = 40
	arenaSlicesUnit, maxArenaSlices, maxLag = 512, 1 << 20, 2 << 20
	// bytesPerTableByte is the memory that each byte of a table of descriptors stands for, after 3.4.
	bytesPerTableByte = 512

	// A slice of threads' records starts with a link to the next, its arena and its index there.
	atNextMeta, atMetaArena, atMetaIndex = 0, 8, 16
	maxMetaSlices                        = 1 << 14
)

// variables is what the variables of one copy of version 3 point to.
type variables struct {
	// root is the first level of the page map. It is empty if there is none.
	root   span
	arenas []arena
	// tables are the parts of the arenas that mimalloc uses itself.
	tables []span
}

// arena is a reservation from which pages are taken.
type arena struct {
	span
	header uint64
}

// findVariables follows the aligned pointers in a module's data, and knows their targets by their shape.
func (p *pass) findVariables(data span) (v variables, err error) {
	var pointers, others []uint64
	var last uint64
	// sizes has the word after a pointer, where that could be the size of its mapping.
	sizes := map[uint64]uint64{}
	swapped := p.Words(data, func(_, value uint64) {
		if len(pointers) > 0 && last == pointers[len(pointers)-1] && value < maxRootMapping {
			sizes[last] = max(sizes[last], value)
		}
		last = value
		if value%target.PageSize == 0 && len(pointers) < maxPointers && p.maps.HoldsAnonymous(value) {
			pointers = append(pointers, value)
		}
	})
	if swapped != nil && !errors.Is(swapped, allocator.ErrSwapped) {
		return v, swapped
	}
	slices.Sort(pointers)
	for _, pointer := range slices.Compact(pointers) {
		switch header, err := p.At(pointer, headerSize); {
		case errors.Is(err, allocator.ErrSwapped):
			swapped = err
		case errors.As(err, new(allocator.Damage)): // it has just been unmapped
		case err != nil:
			return v, err
		case !v.takeRoot(pointer, header, sizes[pointer]) && !v.takeArena(pointer, header, data):
			others = append(others, pointer)
		}
	}
	if v.root == (span{}) && v.arenas != nil {
		return v, cmp.Or(swapped, error(allocator.UnknownVersion{Allocator: name}))
	}
	for _, pointer := range others {
		p.followMetaSlices(&v, pointer)
	}
	slices.SortFunc(v.tables, func(a, b span) int { return cmp.Compare(a.Start, b.Start) })
	v.tables = slices.Compact(v.tables)
	return v, nil
}

// takeRoot knows the root of the page map by its first entry, which points just past it, and by the record
// of its mapping. That is among the variables, or in later releases among a few fields before the entries.
func (v *variables) takeRoot(address uint64, header []byte, mappedSize uint64) bool {
	for at := 0; at+wordSize < headerSize && v.root == (span{}); at += wordSize {
		word := allocator.Word(header, at)
		if word == address {
			mappedSize = allocator.Word(header, at+wordSize)
		}
		size := word - address - allocator.AlignUp(uint64(at), target.PageSize)
		if bits.OnesCount64(size) == 1 && size >= leastRootEntries*wordSize && size <= mostRootEntries*wordSize &&
			mappedSize > size && mappedSize < maxRootMapping && mappedSize%target.PageSize == 0 {
			v.root = span{Start: address + uint64(at), End: address + uint64(at) + size}
			return true
		}
	}
	return false
}

// takeArena knows an arena by its header. The arenas must come in the order of their addresses.
func (v *variables) takeArena(address uint64, header []byte, data span) bool {
	start, countsAt := address, atCounts
	if word := allocator.Word(header, atArenaStart); address-word <= maxLag {
		start, countsAt = word, atNewCounts
	} else if allocator.Word(header, atOldCounts) >= arenaSlicesUnit {
		countsAt = atOldCounts
	}
	count, own := allocator.Word(header, countsAt), allocator.Word(header, countsAt+wordSize)
	if (address|start)%sliceSize != 0 || !data.Holds(allocator.Word(header, atSubprocess)) ||
		count%arenaSlicesUnit != 0 || count > maxArenaSlices || own == 0 || own >= count ||
		v.arenas != nil && start < v.arenas[len(v.arenas)-1].End {
		return false
	}
	a := arena{span{Start: start, End: start + count*sliceSize}, address}
	v.arenas, v.tables = append(v.arenas, a), append(v.tables, span{Start: start, End: start + own*sliceSize})
	// What lies before the header is a table of descriptors, and such a table recurs.
	if size := address - start; size > 0 {
		for at := start + size*bytesPerTableByte; at < a.End; at += size * bytesPerTableByte {
			v.tables = append(v.tables, span{Start: at, End: at + size})
		}
	}
	return true
}

// arenaAt returns the arena that holds an address, or nil.
func (v *variables) arenaAt(address uint64) *arena {
	i := sort.Search(len(v.arenas), func(i int) bool { return v.arenas[i].End > address })
	if i == len(v.arenas) || !v.arenas[i].Holds(address) {
		return nil
	}
	return &v.arenas[i]
}

// followMetaSlices adds a list of slices with threads' records, if one starts at an address. The page map
// does not have those.
func (p *pass) followMetaSlices(v *variables, address uint64) {
	for a := v.arenaAt(address); a != nil && len(v.tables) < maxMetaSlices; a = v.arenaAt(address) {
		header, err := p.At(address, headerSize)
		if err != nil || address%sliceSize != 0 || a.slicesOf(address, header[atMetaArena:atMetaIndex+wordSize]) != 1 {
			return
		}
		v.tables = append(v.tables, span{Start: address, End: address + sliceSize})
		address = allocator.Word(header, atNextMeta)
	}
}

// slicesOf returns the length of what was taken from the arena at an address, or 0. The taker's record
// has the arena, the index of the first slice and their number, at a place that depends on the release.
func (a *arena) slicesOf(address uint64, record []byte) uint64 {
	for at := 0; at+2*wordSize <= len(record); at += wordSize {
		index, count := allocator.HalfWord(record, at+wordSize), allocator.HalfWord(record, at+wordSize+wordSize/2)
		if allocator.Word(record, at) == a.header && a.Start+uint64(index)*sliceSize == address {
			return min(uint64(count), (a.End-address)/sliceSize)
		}
	}
	return 0
}
