package debuginfo

import (
	"math"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// The kinds of item in a range list of DWARF 5.
const (
	rangeBaseIndex = iota + 1
	rangeIndexIndex
	rangeIndexLength
	rangeOffsetPair
	rangeBase
	rangeStartEnd
	rangeStartLength
)

// isLive tells real code from what the linker discarded. It moves that to address
// 0, where it would overlap real code, or to the top, where it wraps around.
func isLive(start, end uint64) bool { return start != 0 && start < end }

// eachRange calls visit for the addresses that an entry covers, and charges each
// range to the memory budget.
func (u *unit) eachRange(e *entry, visit func(start, end uint64)) {
	offer := func(start, end uint64) {
		if isLive(start, end) && u.data.file.Memory.Spend(recordBytes) {
			visit(start, end)
		}
	}
	list, high := e.values[fieldRanges], e.values[fieldHighPC]
	switch {
	case list.present() && u.version >= 5:
		u.readRangeList(u.rangeListAt(list), offer)
	case list.present():
		u.readRangePairs(u.data.ranges.At(list.number), offer)
	case high.class == classNumber:
		start := u.address(e.values[fieldLowPC])
		offer(start, start+high.number)
	case high.present():
		offer(u.address(e.values[fieldLowPC]), u.address(high))
	}
}

func (u *unit) rangeListAt(list value) *elffile.Cursor {
	if list.class != classListIndex {
		return u.data.rnglists.At(list.number)
	}
	table := u.root.values[fieldRnglistsBase].number
	c := u.data.rnglists.At(table + list.number*uint64(u.offsetSize))
	if offset := c.Uint(u.offsetSize); !c.Failed() {
		c.MoveTo(table + offset)
	}
	return c
}

func (u *unit) readRangeList(c *elffile.Cursor, offer func(start, end uint64)) {
	base := u.address(u.root.values[fieldLowPC])
	for c.More() {
		switch c.Byte() {
		case rangeBaseIndex:
			base = u.indexedAddress(c.ULEB())
		case rangeBase:
			base = c.Uint(u.addressSize)
		case rangeIndexIndex:
			offer(u.indexedAddress(c.ULEB()), u.indexedAddress(c.ULEB()))
		case rangeIndexLength:
			start := u.indexedAddress(c.ULEB())
			offer(start, start+c.ULEB())
		case rangeOffsetPair:
			offer(base+c.ULEB(), base+c.ULEB())
		case rangeStartEnd:
			offer(c.Uint(u.addressSize), c.Uint(u.addressSize))
		case rangeStartLength:
			start := c.Uint(u.addressSize)
			offer(start, start+c.ULEB())
		default:
			return
		}
	}
}

// readRangePairs reads a range list of DWARF 4 or earlier.
func (u *unit) readRangePairs(c *elffile.Cursor, offer func(start, end uint64)) {
	base := u.address(u.root.values[fieldLowPC])
	newBaseMark := uint64(math.MaxUint64) >> (64 - 8*u.addressSize)
	for c.More() {
		switch start, end := c.Uint(u.addressSize), c.Uint(u.addressSize); {
		case start == 0 && end == 0:
			return
		case start == newBaseMark:
			base = end
		default:
			offer(base+start, base+end)
		}
	}
}
