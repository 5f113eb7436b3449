package heapgraph

import (
	"encoding/binary"
	"math/bits"
)

const (
	pageBits = 8
	pageLen  = 1 << pageBits
	slabSize = 1 << 18
)

// Column is a growing list of numbers that takes little room when neighbours
// are alike, as addresses, file offsets and sizes are. Each page of values is
// stored as distances from its smallest, in as few bytes as its largest needs.
// The zero value is empty.
type Column struct {
	pages []page
	open  []uint64 // the values after the last full page
	slab  []byte   // room for the next pages
}

type page struct {
	base  uint64
	width uint8 // bytes per value
	data  []byte
}

// Len returns the number of values.
func (c *Column) Len() int { return len(c.pages)*pageLen + len(c.open) }

// At returns value number i.
func (c *Column) At(i int) uint64 {
	if i>>pageBits == len(c.pages) {
		return c.open[i&(pageLen-1)]
	}
	p := &c.pages[i>>pageBits]
	word := binary.LittleEndian.Uint64(p.data[(i&(pageLen-1))*int(p.width):])
	return p.base + word&(1<<(8*p.width)-1)
}

// Append adds a value at the end.
func (c *Column) Append(value uint64) {
	c.open = append(c.open, value)
	if len(c.open) == pageLen {
		c.seal()
	}
}

func (c *Column) seal() {
	low, high := c.open[0], c.open[0]
	for _, value := range c.open {
		low, high = min(low, value), max(high, value)
	}
	width := (bits.Len64(high-low) + 7) / 8
	// Values are read and written as whole words, so a page needs slack after it.
	size := pageLen*width + 8
	if len(c.slab) < size {
		c.slab = make([]byte, min(slabSize, size*(len(c.pages)+1)))
	}
	data := c.slab[:size]
	c.slab = c.slab[size:]
	for i, value := range c.open {
		binary.LittleEndian.PutUint64(data[i*width:], value-low)
	}
	c.pages = append(c.pages, page{low, uint8(width), data})
	c.open = c.open[:0]
}
