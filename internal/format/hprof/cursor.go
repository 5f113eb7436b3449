package hprof

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	minWindow = 512
	maxWindow = 256 << 10
	pieceSize = maxWindow / 4
)

// cursor reads big-endian values from anywhere in the file. Its window grows
// while reading goes forward and shrinks at a jump, so it suits both a scan and
// single look-ups. Past the end it gives zeros and sets cut, so a caller checks
// once per record.
type cursor struct {
	file   io.ReaderAt
	size   int64
	idSize int

	window []byte
	base   int64 // where the window starts in the file
	at     int   // within the window
	reach  int   // how much the next read takes

	cut bool
	err error
}

func (d *dump) newCursor() *cursor {
	return &cursor{file: d.file, size: d.size, idSize: d.idSize, reach: minWindow}
}

func (c *cursor) position() int64 { return c.base + int64(c.at) }

func (c *cursor) seek(offset int64) {
	at := offset - c.base
	if at >= 0 && at <= int64(len(c.window)) {
		c.at = int(at)
		return
	}
	if offset > c.size {
		c.cut, offset = true, c.size
	}
	if at < 0 || at > int64(len(c.window)+c.reach) {
		c.reach = minWindow
	}
	c.base, c.at, c.window = offset, 0, c.window[:0]
}

func (c *cursor) skip(count int64) { c.seek(c.position() + count) }

// take returns the next bytes, which are valid until the next call. Callers
// bound count, whatever the file says.
func (c *cursor) take(count int) []byte {
	if c.at+count > len(c.window) {
		return c.takeSlowly(count)
	}
	c.at += count
	return c.window[c.at-count : c.at]
}

func (c *cursor) takeSlowly(count int) []byte {
	c.base, c.at = c.position(), 0
	want := int(min(int64(max(c.reach, count)), c.size-c.base))
	c.reach = min(2*c.reach, maxWindow)
	if cap(c.window) < want {
		c.window = make([]byte, want)
	}
	got, err := c.file.ReadAt(c.window[:want], c.base)
	if err != nil && !errors.Is(err, io.EOF) {
		c.err = err
	}
	c.window = c.window[:got]
	if got < count {
		c.cut, c.at = true, got
		return make([]byte, count)
	}
	c.at = count
	return c.window[:count]
}

// eachPiece passes the next bytes to use, in pieces that hold whole values.
func (c *cursor) eachPiece(count int64, use func([]byte)) {
	for ; count > 0 && !c.cut; count -= pieceSize {
		use(c.take(int(min(count, pieceSize))))
	}
}

func (c *cursor) u1() byte   { return c.take(1)[0] }
func (c *cursor) u2() uint16 { return binary.BigEndian.Uint16(c.take(2)) }
func (c *cursor) u4() uint32 { return binary.BigEndian.Uint32(c.take(4)) }
func (c *cursor) u8() uint64 { return binary.BigEndian.Uint64(c.take(8)) }
func (c *cursor) id() uint64 { return c.idIn(c.take(c.idSize)) }

func (c *cursor) idIn(data []byte) uint64 {
	if c.idSize == 4 {
		return uint64(binary.BigEndian.Uint32(data))
	}
	return binary.BigEndian.Uint64(data)
}

// value returns the bits of a value of any type.
func (c *cursor) value(t valueType) uint64 {
	var bits uint64
	for _, b := range c.take(t.size(c.idSize)) {
		bits = bits<<8 | uint64(b)
	}
	return bits
}

// object is the start of an instance's or an array's record.
type object struct {
	id, classID uint64
	element     valueType // of an array
	length      int64     // of an array
	bodySize    int64     // bytes of values that follow
}

// object reads what follows tag, up to the values.
func (c *cursor) object(tag byte) object {
	const trace = 4
	id := c.idSize
	switch tag {
	case tagInstance:
		head := c.take(id + trace + id + 4)
		size := int64(binary.BigEndian.Uint32(head[id+trace+id:]))
		return object{id: c.idIn(head), classID: c.idIn(head[id+trace:]), bodySize: size}
	case tagObjectArray:
		head := c.take(id + trace + 4 + id)
		length := int64(binary.BigEndian.Uint32(head[id+trace:]))
		return object{c.idIn(head), c.idIn(head[id+trace+4:]), typeObject, length, length * int64(id)}
	default:
		head := c.take(id + trace + 4 + 1)
		length, element := int64(binary.BigEndian.Uint32(head[id+trace:])), valueType(head[id+trace+4])
		array := object{id: c.idIn(head), element: element, length: length}
		if tag == tagPrimitiveArray {
			array.bodySize = length * int64(element.size(id))
		}
		return array
	}
}
