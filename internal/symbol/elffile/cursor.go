package elffile

import (
	"bytes"
	"io"
)

const (
	// The window starts small, for the many cursors that read one name, and
	// doubles for those that go on.
	minWindowBytes = 256
	maxWindowBytes = 64 << 10
	maxStringBytes = 16 << 10

	maxMemoryScanBytes = 1 << 20
)

// Cursor decodes values one after another. After reading past its end it has
// failed, and every value is zero, so a parser checks once for each record.
type Cursor struct {
	file        *File
	source      io.ReaderAt
	offset, end uint64
	window      []byte // the bytes from windowStart on
	windowStart uint64
	failed      bool
}

// Failed reports whether a read went wrong since the last MoveTo.
func (c *Cursor) Failed() bool { return c.failed }

// Fail marks the data as unreadable from here on.
func (c *Cursor) Fail() { c.failed = true }

// More reports whether there is something left to read.
func (c *Cursor) More() bool { return !c.failed && c.offset < c.end }

// Offset returns the position in the section.
func (c *Cursor) Offset() uint64 { return c.offset }

// MoveTo moves to an offset in the section, and forgets a failure.
func (c *Cursor) MoveTo(offset uint64) { c.offset, c.failed = offset, c.source == nil }

// StopAt makes the data end at an offset, unless it ends earlier.
func (c *Cursor) StopAt(end uint64) { c.end = min(c.end, end) }

// Skip moves past count bytes.
func (c *Cursor) Skip(count uint64) {
	if c.offset > c.end || count > c.end-c.offset {
		c.failed = true
		return
	}
	c.offset += count
}

// peek returns the bytes ahead: at least want of them, unless the data ends first.
func (c *Cursor) peek(want int) []byte {
	if !c.More() {
		return nil
	}
	left := c.end - c.offset
	skip, held := c.offset-c.windowStart, uint64(len(c.window))
	if skip < held && held-skip >= min(uint64(want), left) {
		return c.window[skip:min(held, skip+left)]
	}
	size := min(uint64(max(want, minWindowBytes, min(2*len(c.window), maxWindowBytes))), left)
	if !c.file.scan.Spend(int64(max(size, minWindowBytes))) {
		return nil
	}
	if uint64(cap(c.window)) < size {
		c.window = make([]byte, size)
	}
	n, _ := c.source.ReadAt(c.window[:size], int64(c.offset)) // a short read says it all
	c.window, c.windowStart = c.window[:n], c.offset
	return c.window
}

// Bytes returns the next count bytes, or nil. They are valid until the next read.
func (c *Cursor) Bytes(count int) []byte {
	ahead := c.peek(count)
	if len(ahead) < count {
		c.failed = true
		return nil
	}
	c.offset += uint64(count)
	return ahead[:count]
}

// Byte returns the next byte.
func (c *Cursor) Byte() byte {
	if i := c.offset - c.windowStart; i < uint64(len(c.window)) && c.More() {
		c.offset++
		return c.window[i]
	}
	return byte(c.Uint(1))
}

// Uint returns an unsigned number of up to 8 bytes.
func (c *Cursor) Uint(size int) uint64 {
	var value uint64
	for i, b := range c.Bytes(size) {
		if c.file.bigEndian {
			value = value<<8 | uint64(b)
		} else {
			value |= uint64(b) << (8 * i)
		}
	}
	return value
}

// Word returns a number as wide as the file's addresses.
func (c *Cursor) Word() uint64 {
	if c.failed {
		return 0
	}
	return c.Uint(c.file.WordSize)
}

// ULEB returns an unsigned number in the LEB128 encoding.
func (c *Cursor) ULEB() uint64 {
	value, _ := c.leb()
	return value
}

// SLEB returns a signed number in the LEB128 encoding.
func (c *Cursor) SLEB() int64 {
	value, bits := c.leb()
	unused := max(64-bits, 0)
	return int64(value) << unused >> unused
}

func (c *Cursor) leb() (value uint64, bits int) {
	for {
		b := c.Byte()
		value |= uint64(b&0x7f) << bits
		bits += 7
		if b < 0x80 {
			return value, bits
		}
	}
}

// String returns the text up to the next zero byte.
func (c *Cursor) String() string {
	for want := 1; want <= maxStringBytes; want *= 4 {
		ahead := c.peek(want)
		if length := bytes.IndexByte(ahead[:min(len(ahead), maxStringBytes)], 0); length >= 0 {
			c.offset += uint64(length) + 1
			return string(ahead[:length])
		}
	}
	c.failed = true
	return ""
}

// InMemory returns a cursor at an address of a 64-bit little-endian process.
func InMemory(memory io.ReaderAt, address uint64) *Cursor {
	return (&File{source: memory, WordSize: 8, scan: NewBudget(maxMemoryScanBytes)}).at(address)
}
