package jemalloc

import "github.com/memcensus/memcensus/internal/source/allocator"

const (
	// A word has room for a pointer and a size class only with addresses of at most packedBits.
	packedBits = 48
	// recordAlignment is that of the records. The bits of a pointer below it hold flags.
	recordAlignment = 64
	// Keys of more than maxTwoLevelBits take three levels.
	maxTwoLevelBits = 36
)

// geometry is the shape of the radix tree, which is fixed when jemalloc is built.
type geometry struct{ addressBits, pageBits uint }

// geometries lists those of x86-64 and arm64. A build takes the width of an address from the processor
// on which it is made.
var geometries = []geometry{{48, 12}, {57, 12}, {48, 16}, {48, 14}, {57, 16}, {57, 14}}

func (g geometry) pageSize() uint64 { return 1 << g.pageBits }

func (g geometry) isPacked() bool { return g.addressBits <= packedBits }

// levels returns how many bits of an address each level takes, from the root on.
func (g geometry) levels() []uint {
	bits := g.addressBits - g.pageBits
	if bits <= maxTwoLevelBits {
		return []uint{bits / 2, bits - bits/2}
	}
	return []uint{bits / 3, bits/3 + bits%3/2, bits/3 + bits%3 - bits%3/2}
}

// entry is what a leaf says of one page: the first or last of an extent, or any page of a slab.
type entry struct {
	page, record uint64
	// tag is the word of the entry that has the size class.
	tag uint64
}

// word is a word of the target that is not zero.
type word struct{ address, value uint64 }

// traversal visits the entries of a tree in the order of their pages.
type traversal struct {
	*walk
	geometry
	visit func(entry) error
	// tableBytes is the size of the tables so far. Were some of them reached twice, it could exceed the room.
	tableBytes uint64
}

// table visits what lies below a table with some levels left, whose first slot is for the address start.
func (t *traversal) table(address uint64, levels []uint, start uint64) error {
	shift, slotSize, isLeaf := t.pageBits, uint64(wordSize), len(levels) == 1
	for _, bits := range levels[1:] {
		shift += bits
	}
	if isLeaf && !t.isPacked() {
		slotSize = 2 * wordSize
	}
	size := slotSize << levels[0]
	t.tableBytes += size
	if address%wordSize != 0 || address >= 1<<t.addressBits || t.tableBytes > t.room {
		return allocator.Damage{What: "an impossible table of jemalloc's pages", Address: address}
	}
	// The words are collected first, since nothing else can be read meanwhile.
	var words []word
	collect := func(address, value uint64) { words = append(words, word{address, value}) }
	for window := address; window < address+size; window += allocator.MaxRead {
		words = words[:0]
		err := t.Words(span{Start: window, End: min(window+allocator.MaxRead, address+size)}, collect)
		for i := 0; i < len(words) && err == nil; i++ {
			offset, value := words[i].address-address, words[i].value
			key, record := start+offset/slotSize<<shift, allocator.AlignDown(value%(1<<packedBits), recordAlignment)
			switch {
			case !isLeaf:
				err = t.table(value, levels[1:], key)
			case record == 0 || offset%slotSize != 0:
			case t.isPacked():
				err = t.visit(entry{key, record, value})
			case i+1 < len(words) && words[i+1].address == words[i].address+wordSize:
				err = t.visit(entry{key, record, words[i+1].value})
			default:
				err = t.visit(entry{key, record, 0})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
