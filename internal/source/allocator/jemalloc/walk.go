package jemalloc

import (
	"errors"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
)

const (
	wordSize = allocator.WordSize
	// growthSlack is how much the target may have mapped since its mappings were read.
	growthSlack = 1 << 30
)

// walk reads the tables of one copy of jemalloc.
type walk struct {
	*allocator.Walk
	*allocator.Reader
	// room is the most memory that the target can credibly claim for jemalloc.
	room uint64
	// blocks are the stretches that jemalloc has mapped for its own tables, in the order of their addresses.
	blocks []span
	// searched is the address from which the start of a block was last looked for.
	searched uint64
	// disagreement is the digest of the last pass in which most extents disagreed with their records.
	disagreement uint64
}

func newWalk(shared *allocator.Walk) *walk {
	return &walk{Walk: shared, Reader: shared.NewReader(), room: shared.Maps.WritableBytes() + growthSlack}
}

// details are the facts of a pass that a Tally has no place for.
type details struct {
	arenas int64
	// padding is the part of the metadata that lies around large blocks.
	padding uint64
	// muzzy is the part of the releasable memory that the kernel may take when it needs to.
	muzzy uint64
}

// Measure implements allocator.Walker.
func (w *walker) Measure(shared *allocator.Walk) (allocator.Usage, error) {
	used, err := w.locateAll(shared)
	if err != nil {
		return allocator.Usage{}, err
	}
	walks := make([]*walk, len(used))
	for i := range walks {
		walks[i] = newWalk(shared)
	}
	var mostFree *heap
	usage, err := shared.Settle(func(tally *allocator.Tally) error {
		var sum details
		var most uint64
		for i, h := range used {
			before := tally.FreeResident
			if err := walks[i].count(h.location, tally, &sum); err != nil {
				return err
			}
			if free := tally.FreeResident - before; free >= most {
				mostFree, most = h, free
			}
		}
		tally.Entries = map[string][]model.Entry{
			model.CategoryMalloc: {model.NumberEntry("arena_count", model.UnitObjects, sum.arenas)},
			model.MallocFree:     {model.BytesEntry("muzzy_size", sum.muzzy)},
			model.MallocMetadata: {model.BytesEntry("padding_size", sum.padding)},
		}
		return nil
	})
	if err == nil {
		usage.Advice = w.advise(newWalk(shared), mostFree, usage.Releasable)
	}
	return usage, err
}

// locateAll returns the heaps that are in use.
func (w *walker) locateAll(shared *allocator.Walk) (used []*heap, err error) {
	for _, h := range w.present {
		if h.location == nil {
			h.location, err = newWalk(shared).locate(h)
			h.isDormant = errors.Is(err, allocator.ErrUnused)
			if h.isDormant {
				continue
			} else if err != nil {
				return nil, err
			}
		}
		used = append(used, h)
	}
	if used == nil {
		return nil, allocator.ErrUnused
	}
	return used, nil
}

// readRecord returns the record at an address.
func (w *walk) readRecord(address uint64) (record, error) {
	data, err := w.At(address, recordSize)
	if err != nil {
		return record{}, err
	}
	return record{allocator.Word(data, atBits), allocator.Word(data, atAddress), allocator.Word(data, atSize)}, nil
}
