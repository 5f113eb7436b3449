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
	shift, slotSize, isLeaf := t.pageBits, wordSize, len(levels) == 1
	for _, bits := range levels[1:] {
		shift += bits
	}
	if isLeaf && !t.isPacked() {
		slotSize = 2 * wordSize
	}
	size := uint64(slotSize) << levels[0]
	t.tableBytes += size
	if address%wordSize != 0 || address >= 1<<t.addressBits || t.tableBytes > t.room {
		return allocator.Damage{What: "an impossible table of jemalloc's pages", Address: address}
	}
	// What a slot leads to is read with the same storage.
	var data []byte
	for window := uint64(0); window < size; window += allocator.MaxRead {
		read, err := t.At(address+window, min(size-window, allocator.MaxRead))
		data = append(data[:0], read...)
		for at := 0; at < len(data) && err == nil; at += slotSize {
			word := allocator.Word(data, at)
			if word == 0 {
				continue
			}
			key := start + (window+uint64(at))/uint64(slotSize)<<shift
			if !isLeaf {
				err = t.table(word, levels[1:], key)
			} else if record := allocator.AlignDown(word%(1<<packedBits), recordAlignment); record != 0 {
				err = t.visit(entry{key, record, allocator.Word(data, at+slotSize-wordSize)})
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
