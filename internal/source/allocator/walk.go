package allocator

import (
	"context"
	"errors"
	"sync"

	"github.com/memcensus/memcensus/internal/target"
)

// checkPeriod is the bytes read between two checks that going on makes sense.
const checkPeriod = 1 << 20

// Walk is one pass over the heap of one process.
type Walk struct {
	Context context.Context
	Memory  target.Memory
	Maps    Mappings
	// Attempts is how often a part of the heap that keeps changing is worth reading.
	Attempts int
	// Check, unless nil, is called now and then, and its error ends the walk.
	Check func() error

	buffer *[windowSize]byte
	// unchecked counts the bytes read since the last check.
	unchecked uint64
}

var buffers = sync.Pool{New: func() any { return new([windowSize]byte) }}

// window returns the storage that the regions of a walk share.
func (w *Walk) window() []byte {
	if w.buffer == nil {
		w.buffer = buffers.Get().(*[windowSize]byte)
	}
	return w.buffer[:]
}

// release ends the walk, and hands its storage on to the next.
func (w *Walk) release() {
	if w.buffer != nil {
		buffers.Put(w.buffer)
		w.buffer = nil
	}
}

// Advance notes work that is worth so many bytes of reading, and ends a walk that is late. Every loop
// whose length the target decides must call it, or read through the Walk.
func (w *Walk) Advance(bytes uint64) error {
	w.unchecked += bytes
	if w.unchecked < checkPeriod {
		return nil
	}
	w.unchecked = 0
	if err := w.Context.Err(); err != nil || w.Check == nil {
		return err
	}
	return w.Check()
}

// ReadStruct reads a small structure that the allocator has written.
func (w *Walk) ReadStruct(address uint64, into []byte) error {
	resident, swapped, err := target.ReadSparse(w.Memory, into, address)
	switch {
	case err != nil:
		return AsDamage(err, address)
	case resident == uint64(len(into)):
		return w.Advance(max(resident, target.PageSize))
	case swapped > 0:
		return ErrSwapped
	}
	return unreadable(target.Absent, address)
}

// AsDamage blames the heap for a read of unmapped memory, since the heap gave the address.
func AsDamage(err error, address uint64) error {
	if err != nil && errors.Is(err, target.ErrUnmapped) {
		return Damage{"a pointer to unmapped memory", address}
	}
	return err
}

// unreadable says why a page that the allocator has written is not in memory.
func unreadable(state target.PageState, address uint64) error {
	if state == target.Swapped {
		return ErrSwapped
	}
	return Damage{"a header on an unused page", address}
}
