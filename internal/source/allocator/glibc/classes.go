package glibc

import (
	"math/bits"

	"github.com/memcensus/memcensus/internal/model"
)

// Malloc has no size classes for blocks in use. Small chunks are counted by their exact size, and
// larger ones in a few steps for each doubling.
const (
	largestExactShift = 10
	exactClasses      = 1 << largestExactShift / headerSize
	stepShift         = 2
	classCount        = exactClasses + (64-largestExactShift)<<stepShift
)

// classes counts chunks by their size, which includes the header.
type classes [classCount]struct{ count, bytes, free int64 }

func classOf(size uint64) int {
	if size <= 1<<largestExactShift {
		return int((size-1)/headerSize) % exactClasses
	}
	shift := bits.Len64(size-1) - 1
	step := (size - 1) >> (shift - stepShift) & (1<<stepShift - 1)
	return exactClasses + (shift-largestExactShift)<<stepShift + int(step)
}

// largestIn returns the greatest size in a class.
func largestIn(class int) int64 {
	if class < exactClasses {
		return int64(class+1) * headerSize
	}
	shift, step := largestExactShift+(class-exactClasses)>>stepShift, (class-exactClasses)%(1<<stepShift)
	return 1<<shift + int64(step+1)<<(shift-stepShift)
}

func (c *classes) addLive(size uint64, count int64) {
	class := &c[classOf(size)]
	class.count += count
	class.bytes += count * int64(size)
}

func (c *classes) addFree(size uint64) { c[classOf(size)].free += int64(size) }

func (c *classes) add(other *classes) {
	for i := range c {
		c[i].count += other[i].count
		c[i].bytes += other[i].bytes
		c[i].free += other[i].free
	}
}

// list returns the classes that are not empty.
func (c *classes) list() (list []model.SizeClass) {
	for i, class := range c {
		if class.count > 0 || class.free > 0 {
			list = append(list, model.SizeClass{Size: largestIn(i), Count: class.count, Bytes: class.bytes, Free: class.free})
		}
	}
	return list
}
