package tracker

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/source/malloc/wire"
)

// largeBytes is the size from which glibc may give a block a mapping of its own.
const largeBytes = 128 << 10

// Heap tracks the blocks and mappings of one program in one process.
type Heap struct {
	// Lost counts the events that are missing from it.
	Lost int64
	// Paused leaves new blocks and mappings out. Releases still count.
	Paused bool
	// HasMissedFrees is true once a block has taken the address of a live one.
	HasMissedFrees bool

	tracker    *Tracker
	generation uint32
	blocks     blockTable
	objects    objects
	large      map[uint64]int64 // the weights of large blocks, by address
	regions    regionList
	sites      siteTable
	code       addressSpace
	// resizing holds, for each thread, the block that a failed realloc would bring back.
	resizing [64]freed
	// undoable holds what the last munmap and mremap of each thread took away.
	undoable map[call]taken
	// hasUnforked is true if some regions may be ones that a fork leaves out.
	hasUnforked bool
	// changed is nil except during a Watch.
	changed map[uint64]struct{}

	// own is what this process allocated and holds; inherited came with a fork.
	own, inherited, mapped int64
	highWater              int64
	ownBlocks              int
	// counted is true while own, mapped and the objects are part of the tracker's total.
	counted rewindable[bool]
}

// freed is a block that has been released.
type freed struct {
	block
	isObject bool
}

// NewHeap returns the empty heap of a new program. name labels its main thread.
func (t *Tracker) NewHeap(name string) *Heap {
	return &Heap{
		tracker: t, blocks: newBlockTable(t.interval), objects: objects{blocks: newBlockTable(t.interval)},
		large: map[uint64]int64{}, sites: newSiteTable(name),
	}
}

// Fork returns the heap of a child forked now. The blocks that it inherits stay
// in the parent's profile only, so a sum over processes counts each once.
func (h *Heap) Fork() *Heap {
	child := h.tracker.NewHeap(h.sites.threads.main)
	child.Paused = h.Paused
	child.generation = h.generation + 1
	child.blocks = h.blocks.fork()
	maps.Copy(child.large, h.large)
	child.inheritRegions(h)
	child.code.modules = slices.Clone(h.code.modules)
	child.inherited = h.own + h.inherited
	child.highWater = h.highWater
	return child
}

// Prefetch reads what Apply will need for these events. In a loop that decides
// nothing, the processor waits for many cache misses at once.
func (h *Heap) Prefetch(events []wire.Event) {
	if shadow := h.blocks.shadow; shadow != nil {
		for i := range events {
			shadow.touch(events[i].Address)
		}
	}
}

// Apply records an event about blocks, mappings, stacks or threads.
func (h *Heap) Apply(event *wire.Event) {
	if h.changed != nil {
		h.noteChange(event)
	}
	switch event.Kind {
	case wire.Allocate:
		h.allocate(event)
	case wire.Object:
		h.allocateObject(event)
	case wire.Free:
		h.free(event.Address)
	case wire.Reallocating:
		h.resizing[event.Thread%uint32(len(h.resizing))] = h.free(event.Address)
	case wire.Restore:
		h.restore(event)
	case wire.Map, wire.Unmap, wire.UnmapFailed, wire.Open, wire.Close, wire.Advise,
		wire.Remapping, wire.RemapFailed, wire.Remapped:
		h.applyToRegions(event)
	case wire.Stack:
		h.code.define(h.tracker.stacks, event)
	case wire.Frame:
		h.code.managed.define(h.tracker, wire.ParseFrame(event))
	case wire.ThreadName:
		h.sites.threads.rename(uint32(event.Address), string(event.Payload))
	case wire.Leaving:
		h.setCounted(false)
	}
}

// admit counts a new block at its site, and returns it with the bytes that it stands for, unless it is left out.
func (h *Heap) admit(event *wire.Event, kind siteKind) (b block, bytes int64, ok bool) {
	if h.Paused {
		return b, 0, false
	}
	s := h.siteOf(event, kind)
	if s == nil || event.Address == 0 || event.Size > maxBlockBytes || h.tracker.blocks >= maxBlocks {
		h.Lost++
		return b, 0, false
	}
	bytes, count := h.tracker.weigh(int64(event.Size))
	tally := s.edit(h.tracker.era)
	tally.allocatedBytes += bytes
	tally.allocatedCount += count
	return block{event.Address, int64(event.Size), s.index, h.generation}, bytes, true
}

func (h *Heap) allocate(event *wire.Event) {
	b, bytes, ok := h.admit(event, ofMalloc)
	if !ok {
		return
	}
	// A block that is still there was freed in a way that the shim did not see.
	if replaced := h.blocks.put(b); replaced.address != 0 {
		h.HasMissedFrees = true
		h.release(replaced)
	}
	h.hold(b, bytes)
}

func (h *Heap) free(address uint64) freed {
	b := h.blocks.take(address)
	if b.address != 0 || h.objects.count == 0 {
		h.release(b)
		return freed{b, false}
	}
	b = h.objects.blocks.take(address)
	h.releaseObject(b)
	return freed{b, true}
}

func (h *Heap) hold(b block, bytes int64) {
	if b.size >= largeBytes {
		h.large[b.address] = bytes
	}
	if b.generation != h.generation {
		h.inherited += bytes
		return
	}
	h.setCounted(true)
	h.tracker.blocks++
	h.ownBlocks++
	h.own += bytes
	h.highWater = max(h.highWater, h.own+h.inherited)
	h.tracker.grow(bytes)
}

func (h *Heap) release(b block) {
	if b.address == 0 {
		return
	}
	bytes, count := h.tracker.weigh(b.size)
	if b.size >= largeBytes {
		delete(h.large, b.address)
	}
	if b.generation != h.generation {
		h.inherited -= bytes
		return
	}
	h.sites.all[b.site].free(h.tracker.era, bytes, count)
	h.tracker.blocks--
	h.ownBlocks--
	h.own -= bytes
	h.shrink(bytes)
}

func (h *Heap) restore(event *wire.Event) {
	pending := &h.resizing[event.Thread%uint32(len(h.resizing))]
	b, isObject := pending.block, pending.isObject
	if b.address != event.Address || b.address == 0 {
		return
	}
	*pending = freed{}
	bytes, count := h.tracker.weigh(b.size)
	if b.generation == h.generation {
		h.sites.all[b.site].free(h.tracker.era, -bytes, -count)
	}
	if isObject {
		h.holdObject(b, bytes)
		return
	}
	h.release(h.blocks.put(b))
	h.hold(b, bytes)
}

func (h *Heap) shrink(bytes int64) {
	if h.counted.now {
		h.tracker.live -= bytes
	}
}

// setCounted takes the heap out of the total as soon as its process starts to
// exit, so that two which run in turn do not add up to a peak. One that
// allocates again is counted again.
func (h *Heap) setCounted(counted bool) {
	if h.counted.now == counted {
		return
	}
	*h.counted.edit(h.tracker.era) = counted
	if counted {
		h.tracker.live += h.own + h.mapped + h.objects.bytes
	} else {
		h.tracker.live -= h.own + h.mapped + h.objects.bytes
	}
}

// End takes the heap out of the tracker. After it only snapshots may be taken.
func (h *Heap) End() {
	h.setCounted(false)
	h.tracker.sites -= len(h.sites.all)
	h.tracker.blocks -= h.ownBlocks + h.objects.count
	h.objects = objects{}
	h.blocks, h.large, h.regions, h.undoable, h.code = blockTable{}, nil, regionList{}, nil, addressSpace{}
}

// WasAtPeak reports whether the heap had a part in the tracker's peak.
func (h *Heap) WasAtPeak() bool { return h.counted.atPeak(h.tracker.era) }

// Usage is what a process holds from malloc, in bytes.
type Usage struct {
	Live      int64 // with Inherited
	Inherited int64
	HighWater int64
	// Objects is the live bytes of an interpreter's own allocator, which Live leaves out.
	Objects int64
}

// Usage returns the totals.
func (h *Heap) Usage() Usage {
	return Usage{Live: h.own + h.inherited, Inherited: h.inherited, HighWater: h.highWater, Objects: h.objects.bytes}
}

// LargeOutside returns the live bytes of the large blocks that inside rejects.
func (h *Heap) LargeOutside(inside func(address uint64) bool) (bytes int64) {
	for address, weight := range h.large {
		if !inside(address) {
			bytes += weight
		}
	}
	return bytes
}
