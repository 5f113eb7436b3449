package debuginfo

import (
	"math"
	"unsafe"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// The kinds of unit whose header has more fields in DWARF 5.
const (
	unitType         = 2
	unitSkeleton     = 4
	unitSplitCompile = 5
	unitSplitType    = 6
)

// encoding says how wide the values of a unit or a line table are.
type encoding struct{ version, offsetSize, addressSize int }

// unit is one compile unit, or a partial unit that several of them share.
type unit struct {
	data *Data
	encoding
	offset, firstEntry, end uint64
	abbrevs                 abbrevTable
	root                    entry

	// Read when an address first falls into the unit.
	scopes *scopes
	lines  *lineTable
}

// readLength reads the field that opens a unit or a table. It also tells
// whether offsets have 4 or 8 bytes.
func readLength(c *elffile.Cursor) (offsetSize int, end uint64) {
	offsetSize, length := 4, c.Uint(4)
	if length == math.MaxUint32 {
		offsetSize, length = 8, c.Uint(8)
	}
	end = c.Offset() + length
	if end <= c.Offset() {
		c.Fail()
	}
	return offsetSize, end
}

func isAddressSize(size int) bool { return size == 4 || size == 8 }

// unitAt returns the unit that starts at offset, or nil if there is none.
func (d *Data) unitAt(offset uint64) *unit {
	u, known := d.units[offset]
	if !known {
		u = d.readUnit(offset)
		d.units[offset] = u
	}
	return u
}

func (d *Data) readUnit(offset uint64) *unit {
	c := d.info.At(offset)
	u := &unit{data: d, offset: offset}
	u.offsetSize, u.end = readLength(c)
	c.StopAt(u.end)
	u.version = int(c.Uint(2))
	var abbrevOffset uint64
	if u.version < 5 {
		abbrevOffset, u.addressSize = c.Uint(u.offsetSize), int(c.Byte())
	} else {
		kind := c.Byte()
		u.addressSize, abbrevOffset = int(c.Byte()), c.Uint(u.offsetSize)
		switch kind {
		case unitSkeleton, unitSplitCompile:
			c.Skip(8)
		case unitType, unitSplitType:
			return nil
		}
	}
	if u.version < 2 || u.version > 5 || !isAddressSize(u.addressSize) || !d.afford(c, int(unsafe.Sizeof(*u))) {
		return nil
	}
	u.firstEntry, u.abbrevs = c.Offset(), d.abbrevsAt(abbrevOffset)
	u.readEntry(c, &u.root)
	if c.Failed() {
		return nil
	}
	return u
}

// at returns a cursor at an offset of .debug_info that stays within the unit.
func (u *unit) at(offset uint64) *elffile.Cursor {
	c := u.data.info.At(offset)
	c.StopAt(u.end)
	return c
}

// text returns the string that a value holds or points to.
func (u *unit) text(v value) string {
	d := u.data
	switch v.class {
	case classText:
		return d.info.At(v.number).String()
	case classString:
		return d.str.At(v.number).String()
	case classLineString:
		return d.lineStr.At(v.number).String()
	case classStringIndex:
		slot := d.strOffsets.At(u.root.values[fieldStrOffsetsBase].number + v.number*uint64(u.offsetSize))
		if offset := slot.Uint(u.offsetSize); !slot.Failed() {
			return d.str.At(offset).String()
		}
	case classSupplementString:
		if d.supplement != nil {
			return d.supplement.str.At(v.number).String()
		}
	}
	return ""
}

// address returns the address that a value holds or points to.
func (u *unit) address(v value) uint64 {
	if v.class == classAddressIndex {
		return u.indexedAddress(v.number)
	}
	return v.number
}

func (u *unit) indexedAddress(index uint64) uint64 {
	return u.data.addr.At(u.root.values[fieldAddrBase].number + index*uint64(u.addressSize)).Uint(u.addressSize)
}
