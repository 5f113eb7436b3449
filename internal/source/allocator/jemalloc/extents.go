package jemalloc

import (
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

const (
	// Extents are collected in batches of 1<<batchBits, so that their records can be read in the order in
	// which they lie.
	batchBits = 18
	// longestStride is the gap between two records beyond which it is cheaper to read each by itself.
	longestStride = 8 << 10
	// A heap is not believed if more than one extent in unsettledDivisor, and more than maxMidChange,
	// disagree with their records. A thread that is stopped half-way leaves a few so.
	unsettledDivisor = 2
	maxMidChange     = 16
)

// extent is a run of pages whose entries lead to one record. The runs cannot overlap, whatever the records say.
type extent struct {
	span
	// tag is that of its first entry.
	tag    uint64
	record record
}

// isSettled reports whether the record still described these pages when it was read.
func (e *extent) isSettled(g geometry) bool { return e.record.span(g) == e.span }

// counter turns the entries of a tree into a tally.
type counter struct {
	*walk
	*tally
	at     *location
	layout layout // chosen by the first batch

	batch []extent
	// order has the address of each extent's record, and below that the extent's index in the batch.
	order      []uint64
	lastRecord uint64
	window     []byte

	extents, unsettled int
	firstUnsettled     uint64
}

// count walks the tree once.
func (w *walk) count(at *location) (*tally, error) {
	w.blocks, w.region, w.searched = w.blocks[:0], nil, 0
	if err := w.addArena(at.firstBlock); err != nil {
		return nil, err
	}
	c := counter{walk: w, tally: newTally(), at: at, window: make([]byte, windowSize)}
	t := traversal{walk: w, geometry: at.geometry, visit: c.addEntry}
	if err := t.table(at.root, at.levels(), 0); err != nil {
		return nil, err
	}
	if err := c.flush(); err != nil {
		return nil, err
	}
	switch {
	case c.unsettled > max(maxMidChange, c.extents/unsettledDivisor):
		return nil, allocator.Damage{What: "a record that does not describe the pages", Address: c.firstUnsettled}
	case c.Live > w.room:
		return nil, allocator.Damage{What: "more blocks than there is memory, in the tree", Address: at.root}
	}
	c.IsEstimate = c.unsettled > 0
	for _, block := range w.blocks {
		resident, _, err := w.resident(block)
		if err != nil {
			return nil, err
		}
		c.Metadata += resident
		c.addMapped(block)
	}
	return c.tally, nil
}

func (c *counter) addEntry(e entry) error {
	end := e.page + c.at.pageSize()
	if e.record == c.lastRecord {
		c.batch[len(c.batch)-1].End = end
		return nil
	}
	if len(c.batch) == 1<<batchBits {
		if err := c.flush(); err != nil {
			return err
		}
	}
	if len(c.batch) == cap(c.batch) { // append would grow it in too many steps
		c.batch, c.order = slices.Grow(c.batch, 3*len(c.batch)), slices.Grow(c.order, 3*len(c.batch))
	}
	c.order = append(c.order, e.record/recordAlignment<<batchBits|uint64(len(c.batch)))
	c.batch = append(c.batch, extent{span: span{Start: e.page, End: end}, tag: e.tag})
	c.lastRecord = e.record
	return nil
}

// flush counts the batch, and empties it.
func (c *counter) flush() (err error) {
	if err := c.readRecords(); err != nil {
		return err
	}
	if c.layout.sizes == nil {
		c.layout, err = chooseLayout(c.at, c.batch)
		if err != nil {
			return err
		}
	}
	c.layout.notePadding(c.batch)
	for i := 0; i < len(c.batch) && err == nil; i++ {
		err = c.addExtent(&c.batch[i])
	}
	c.batch, c.order = c.batch[:0], c.order[:0]
	return err
}

func (c *counter) readRecords() error {
	slices.Sort(c.order)
	addressOf := func(key uint64) uint64 { return key >> batchBits * recordAlignment }
	for rest := c.order; len(rest) > 0; {
		start, n := addressOf(rest[0]), 1
		for n < len(rest) && addressOf(rest[n])-addressOf(rest[n-1]) <= longestStride &&
			addressOf(rest[n])+recordSize-start <= windowSize {
			n++
		}
		data := c.window[:addressOf(rest[n-1])+recordSize-start]
		if err := c.read(data, start); err != nil {
			return err
		}
		if err := c.addArenaOf(start); err != nil {
			return err
		}
		for _, key := range rest[:n] {
			c.batch[key%(1<<batchBits)].record = decodeRecord(data[addressOf(key)-start:])
		}
		rest = rest[n:]
	}
	return nil
}

func (c *counter) addExtent(e *extent) error {
	c.extents++
	f, block := c.layout.fromRecord(e.record), e.record.address
	if e.isSettled(c.at.geometry) {
		c.arenas[e.record.bits%(1<<arenaBits)] = true
	} else {
		// It has been split or merged since, and only its entry tells what it was.
		f, block = c.layout.fromEntry(e.tag), e.Start
		if c.unsettled == 0 {
			c.firstUnsettled = e.Start
		}
		c.unsettled++
	}
	resident, shared, err := c.resident(e.span)
	if err != nil {
		return err
	}
	c.addMapped(e.span)

	switch size := c.layout.sizes.size(f.class); {
	case f.state == active && size != 0 && f.isSlab:
		c.addSlab(e.Size(), resident, size, f)
	case f.state == active && size != 0 && e.Size() > c.layout.padding:
		return c.addLarge(e, block, resident)
	default:
		c.addFree(e.Size(), resident, shared, f.state)
	}
	return nil
}

func (c *counter) addLarge(e *extent, address, resident uint64) error {
	size, touched := e.Size()-c.layout.padding, uint64(0)
	if resident == e.Size() {
		touched = size
	} else if resident > 0 {
		// The two ends are less than a page each, and cheaper to look at again than the block.
		address = min(address, e.End-size)
		after, _, err := c.resident(span{Start: address + size, End: e.End})
		if err != nil {
			return err
		}
		before, _, err := c.resident(span{Start: e.Start, End: address})
		if err != nil {
			return err
		}
		touched = min(size, resident-min(resident, before+after))
	}
	c.Live += size
	c.Untouched += size - touched
	c.Metadata += resident - touched
	c.padding += resident - touched
	class := c.class(c.layout.sizes.roundUp(size))
	class.Count++
	class.Bytes += int64(size)
	return nil
}
