package allocator

import (
	"encoding/binary"
	"math/bits"

	"github.com/memcensus/memcensus/internal/target"
)

// WordSize is that of a pointer. Only 64-bit heaps are walked.
const WordSize = 8

var pageShift = bits.TrailingZeros64(target.PageSize)

// Word returns the pointer or size at an offset.
func Word(data []byte, at int) uint64 { return binary.NativeEndian.Uint64(data[at:]) }

// HalfWord returns the 32-bit number at an offset.
func HalfWord(data []byte, at int) uint32 { return binary.NativeEndian.Uint32(data[at:]) }

// AlignDown rounds an address down to a power of two.
func AlignDown(address, unit uint64) uint64 { return address &^ (unit - 1) }

// AlignUp rounds an address up to a power of two.
func AlignUp(address, unit uint64) uint64 { return AlignDown(address+unit-1, unit) }

// Span is the addresses from Start up to End.
type Span struct{ Start, End uint64 }

// Size returns the number of its addresses.
func (s Span) Size() uint64 { return s.End - s.Start }

// Holds reports whether an address lies in it.
func (s Span) Holds(address uint64) bool { return s.Start <= address && address < s.End }
