package glibc

import (
	"errors"
	"math/bits"

	"github.com/memcensus/memcensus/internal/target"
)

var (
	pageSize  = target.PageSize
	pageShift = bits.TrailingZeros64(pageSize)
)

// asDamage blames the heap for a read of unmapped memory, since the heap gave the address.
func asDamage(err error, address uint64) error {
	if err != nil && errors.Is(err, target.ErrUnmapped) {
		return damage{"a pointer to unmapped memory", address}
	}
	return err
}

// unreadable says why a page that malloc has written is not in memory.
func unreadable(state target.PageState, address uint64) error {
	if state == target.Swapped {
		return errSwapped
	}
	return damage{"a header on an unused page", address}
}

// readStruct reads a small structure that malloc has written.
func (w *walk) readStruct(address uint64, into []byte) error {
	resident, swapped, err := target.ReadSparse(w.memory, into, address)
	switch {
	case err != nil || resident == uint64(len(into)):
		return asDamage(err, address)
	case swapped > 0:
		return errSwapped
	}
	return unreadable(target.Absent, address)
}
