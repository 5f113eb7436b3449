package heapgraph

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	blockBits = 8
	blockLen  = 1 << blockBits
	slabSize  = 1 << 18
)

// Column is a growing list of numbers that takes little room when neighbours
// are alike, as addresses, file offsets and sizes are. Each block of values is
// stored as distances from its smallest, in as few bytes as its largest needs.
// The zero value is empty.
type Column struct {
	blocks []block
	open   []uint64 // the values after the last full block
	slab   []byte   // room for the next blocks
}

type block struct {
	base  uint64
	width uint8 // bytes per value
	data  []byte
}

// Len returns the number of values.
func (c *Column) Len() int { return len(c.blocks)*blockLen + len(c.open) }

// At returns value number i.
func (c *Column) At(i int) uint64 {
	if i>>blockBits == len(c.blocks) {
		return c.open[i&(blockLen-1)]
	}
	b := &c.blocks[i>>blockBits]
	word := binary.LittleEndian.Uint64(b.data[(i&(blockLen-1))*int(b.width):])
	return b.base + word&(1<<(8*b.width)-1)
}

// Append adds a value at the end.
func (c *Column) Append(value uint64) {
	c.open = append(c.open, value)
	if len(c.open) == blockLen {
		c.seal()
	}
}

func (c *Column) seal() {
	low, high := slices.Min(c.open), slices.Max(c.open)
	width := (bits.Len64(high-low) + 7) / 8
	// Values are read and written as whole words, so a block needs slack after it.
	size := blockLen*width + 8
	if len(c.slab) < size {
		c.slab = make([]byte, min(slabSize, size*(len(c.blocks)+1)))
	}
	data := c.slab[:size]
	c.slab = c.slab[size:]
	for i, value := range c.open {
		binary.LittleEndian.PutUint64(data[i*width:], value-low)
	}
	c.blocks = append(c.blocks, block{low, uint8(width), data})
	c.open = c.open[:0]
}
