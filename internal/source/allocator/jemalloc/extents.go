package jemalloc

import (
	"cmp"
	"math/bits"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

const (
	// Extents are collected in batches, so that their records can be read in the order in which they lie.
	// At worst each batch reads all records. With one extent for every heapPerExtent bytes of the heap, that
	// adds up to half of its size.
	heapPerExtent = 64 << 10
	leastBatch    = 4096
	batchBits     = 20
	// A heap is not believed if more than one extent in unsettledDivisor, and more than maxMidChange,
	// disagree with their records. A thread that is stopped half-way leaves a few so.
	unsettledDivisor = 2
	maxMidChange     = 16
	// maxClaims bounds the stretches that are reported as jemalloc's. It is the kernel's usual limit of mappings.
	maxClaims = 1 << 16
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
	tally *allocator.Tally
	*details
	at     *location
	layout layout // chosen by the first batch

	batch []extent
	// order has the address of each extent's record, and below that the extent's index in the batch.
	order      []uint64
	lastRecord uint64

	isArenaSeen        [1 << arenaBits]bool
	extents, unsettled int
	firstUnsettled     uint64
	// digest sums up the unsettled extents.
	digest uint64
}

// count adds one heap to a pass.
func (w *walk) count(at *location, tally *allocator.Tally, sum *details) error {
	w.Forget()
	w.blocks, w.searched = nil, 0
	if err := w.addArena(at.firstBlock); err != nil {
		return err
	}
	size := min(max(leastBatch, w.Maps.Unclaimed()/heapPerExtent), 1<<batchBits)
	c := counter{walk: w, tally: tally, details: sum, at: at}
	c.batch, c.order = make([]extent, 0, size), make([]uint64, 0, size)
	t := traversal{walk: w, geometry: at.geometry, visit: c.addEntry}
	if err := t.table(at.root, at.levels(), 0); err != nil {
		return err
	}
	if err := c.flush(); err != nil {
		return err
	}
	// A busy heap can disagree as much as a corrupt one, but not twice in the same way.
	if c.unsettled > max(maxMidChange, c.extents/unsettledDivisor) && cmp.Or(w.disagreement, c.digest) == c.digest {
		w.disagreement = c.digest
		return allocator.Damage{What: "a record that does not describe the pages", Address: c.firstUnsettled}
	}
	tally.IsEstimate = tally.IsEstimate || c.unsettled > 0
	for _, block := range w.blocks {
		tally.AddMetadata(block)
		c.claim(block)
	}
	return nil
}

func (c *counter) addEntry(e entry) error {
	end := e.page + c.at.pageSize()
	if e.record == c.lastRecord {
		c.batch[len(c.batch)-1].End = end
		return nil
	}
	if len(c.batch) == cap(c.batch) {
		if err := c.flush(); err != nil {
			return err
		}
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
	for i := range c.batch {
		c.addExtent(&c.batch[i])
	}
	c.batch, c.order = c.batch[:0], c.order[:0]
	return c.tally.Err()
}

func (c *counter) readRecords() (err error) {
	slices.Sort(c.order)
	c.Forget() // the records must be newer than the entries
	for _, key := range c.order {
		address := key >> batchBits * recordAlignment
		if err := c.addArenaOf(address); err != nil {
			return err
		}
		c.batch[key%(1<<batchBits)].record, err = c.readRecord(address)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *counter) addExtent(e *extent) {
	c.extents++
	f, address := c.layout.fromRecord(e.record), e.record.address
	if arena := e.record.bits % (1 << arenaBits); !e.isSettled(c.at.geometry) {
		// It has been split or merged since, and only its entry tells what it was.
		f, address = c.layout.fromEntry(e.tag), e.Start
		c.firstUnsettled = cmp.Or(c.firstUnsettled, e.Start)
		c.unsettled++
		c.digest = bits.RotateLeft64(c.digest, 1) + e.Start + e.End + e.record.address + e.record.size
	} else if !c.isArenaSeen[arena] {
		c.isArenaSeen[arena] = true
		c.arenas++
	}
	c.claim(e.span)

	switch size := c.layout.sizes.size(f.class); {
	case f.state == active && size != 0 && f.isSlab:
		slots := e.Size() / size
		blocks := span{Start: e.Start, End: e.Start + slots*size}
		live := slots - min(slots, f.freeSlots)
		c.tally.AddSlab(allocator.Slab{Span: e.span, Blocks: blocks, BlockSize: size, Live: live})
	case f.state == active && size != 0 && e.Size() > c.layout.padding:
		c.addLarge(e.span, address)
	case f.state == retained: // these are only addresses, unless a huge page has brought some of them back
		c.tally.AddUnused(e.span)
	default:
		resident, shared := c.tally.AddUnused(e.span)
		c.tally.AddReleasable(resident, shared)
		c.tally.Free += e.Size() - resident
		if f.state == muzzy {
			c.muzzy += resident
		}
	}
}

// addLarge counts an extent with one block, which starts at an address in its first page.
func (c *counter) addLarge(s span, address uint64) {
	size, before := s.Size()-c.layout.padding, c.tally.Metadata
	block := span{Start: min(address, s.End-size)}
	block.End = block.Start + size
	c.tally.AddMetadata(span{Start: s.Start, End: block.Start})
	c.tally.AddSlab(allocator.Slab{
		Span: block, Blocks: block, BlockSize: size, Live: 1, ClassSize: c.layout.sizes.roundUp(size),
	})
	c.tally.AddMetadata(span{Start: block.End, End: s.End})
	c.padding += c.tally.Metadata - before
}

func (c *counter) claim(s span) {
	if len(c.tally.Mapped) < maxClaims {
		c.tally.Claim(s)
	}
}
