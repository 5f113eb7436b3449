package debuginfo

import (
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/symbol/span"
)

// unitsAt yields the units that may hold the code at address. It asks
// .debug_aranges first, and opens other units only if that does not help: clang
// and Go leave their units out of it.
func (d *Data) unitsAt(address uint64) iter.Seq[*unit] {
	return func(yield func(*unit) bool) {
		for _, index := range []func() *span.Index[uint64]{d.listedUnits, d.unlistedUnits} {
			for _, offset := range index().Containing(address) {
				if u := d.unitAt(offset); u != nil && !yield(u) {
					return
				}
			}
		}
	}
}

func (d *Data) listedUnits() *span.Index[uint64] {
	if d.listed != nil {
		return d.listed
	}
	d.listed, d.inAranges = new(span.Index[uint64]), map[uint64]bool{}
	for c := d.aranges.At(0); c.More(); {
		setStart := c.Offset()
		offsetSize, setEnd := readLength(c)
		c.Skip(2) // version
		unitOffset, addressSize := c.Uint(offsetSize), int(c.Byte())
		c.Skip(1) // segment size
		if !isAddressSize(addressSize) || !d.afford(c, recordBytes) {
			break
		}
		d.inAranges[unitOffset] = true
		c.Skip((setStart - c.Offset()) % uint64(2*addressSize)) // pairs are aligned
		for c.More() && c.Offset() < setEnd {
			start, size := c.Uint(addressSize), c.Uint(addressSize)
			if isLive(start, start+size) && d.afford(c, recordBytes) {
				d.listed.Add(start, start+size, unitOffset)
			}
		}
	}
	return d.listed
}

func (d *Data) unlistedUnits() *span.Index[uint64] {
	if d.unlisted != nil {
		return d.unlisted
	}
	d.unlisted = new(span.Index[uint64])
	d.findBoundsPast(d.info.Size())
	for _, offset := range d.bounds {
		if d.inAranges[offset] {
			continue
		}
		if u := d.unitAt(offset); u != nil {
			u.eachRange(&u.root, func(start, end uint64) { d.unlisted.Add(start, end, offset) })
		}
	}
	return d.unlisted
}

// findBoundsPast walks the chain of units until it has passed offset.
func (d *Data) findBoundsPast(offset uint64) {
	c := d.info.At(0)
	for last := d.bounds[len(d.bounds)-1]; last <= offset; {
		c.MoveTo(last)
		_, last = readLength(c)
		if !d.afford(c, recordBytes) {
			return
		}
		d.bounds = append(d.bounds, last)
	}
}

// unitAround returns the unit that holds the entry at offset, or nil.
func (d *Data) unitAround(offset uint64) *unit {
	d.findBoundsPast(offset)
	next, _ := slices.BinarySearch(d.bounds, offset)
	return d.unitAt(d.bounds[max(next-1, 0)])
}
