package python

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// windowBytes is the most that is copied at once. It fits into a processor's cache.
	windowBytes = 256 << 10
	// checkPeriod is the work, in bytes read, between two looks at the clock.
	checkPeriod = 1 << 20
	// A block is charged once and searched once. The third pass allows for one that moves meanwhile.
	passes = 3
	// Every interpreter that has started has more strings and dictionaries than this.
	leastStrings, leastDicts = 500, 50
)

// The reasons for which objects are not counted, worded for the user.
var (
	errNoPools = errors.New("it has none of pymalloc's pools, as when PYTHONMALLOC names another allocator")
	errNoTypes = errors.New("its blocks do not look like objects, as under PYTHONMALLOC=debug or -X dev, " +
		"in a debug build, and while it starts or ends")
	errCorrupt   = errors.New("its objects claim more memory than it has, so its heap is corrupt or changed too fast")
	errScattered = errors.New("its memory is spread over too many addresses")
)

// The reasons for which the counts are not exact.
const (
	whyChanged = "the heap was in use during the walk"
	whySwapped = "part of the heap is in swap, and reading would bring it back in"
)

// tally is what one row holds.
type tally struct {
	count uint64
	// bytes take up memory. inMalloc is the part outside the pools, and shared the part that others map too.
	bytes, inMalloc, shared uint64
}

func (t *tally) add(other tally) {
	t.count += other.count
	t.bytes += other.bytes
	t.inMalloc += other.inMalloc
	t.shared += other.shared
}

// span is the addresses from start up to end.
type span struct{ start, end uint64 }

// census is one count of the objects of a process. All that it reads is untrusted.
type census struct {
	*objectLayout
	ctx    context.Context
	memory target.Memory
	maps   []model.Mapping
	// remap, unless nil, returns the mappings as they are by now.
	remap        func() []model.Mapping
	surveysAgain int
	// err ends every loop whose length the target decides.
	err       error
	unchecked uint64
	// doubt says why the result is an estimate, and untypable why it has no types.
	doubt     string
	untypable error

	space space
	// pools are runs of them, and frames the chunks that hold the variables of running functions.
	pools, frames []span
	// foreignBytes is all the memory that may be malloc's, and room what may still be charged or searched of it.
	foreignBytes, room uint64

	types   typeTable
	formats map[uint64]uint64
	// moduleKey is the address of the string "__module__", once it has been seen.
	moduleKey uint64
	// objects may begin at these addresses, and buffers are known to. Both lie outside the pools.
	objects []uint64
	buffers []buffer
	// queued has the addresses that have been among those objects, and charged the blocks that have a row.
	queued, charged addressSet

	// bare is the blocks of the pools that are no objects, and owned the part of it that objects were charged.
	bare, owned tally
	free        uint64
	poolCount   uint64

	storage     *[2][windowBytes]byte
	window      []byte
	windowStart uint64
	states      []target.PageState
}

var storages = sync.Pool{New: func() any { return new([2][windowBytes]byte) }}

// take counts the objects.
func (c *census) take() (*counts, error) {
	c.err = c.ctx.Err()
	c.storage, _ = storages.Get().(*[2][windowBytes]byte)
	defer storages.Put(c.storage)
	c.survey()
	if c.err == nil && len(c.pools) == 0 {
		return nil, errNoPools
	}
	c.room = passes*c.foreignBytes + windowBytes
	c.readPools()
	for _, chunk := range c.frames {
		c.search(chunk.start, chunk.end-chunk.start)
	}
	c.follow()
	if c.countOf(strKind) < leastStrings || c.countOf(dictKind) < leastDicts {
		c.untypable = errNoTypes
	}
	result := c.sum()
	if c.err != nil {
		return nil, c.err
	}
	return result, nil
}

// advance notes work that is worth so many bytes of reading, and reports whether the census goes on.
func (c *census) advance(bytes uint64) bool {
	c.unchecked += bytes
	if c.unchecked >= checkPeriod {
		c.unchecked, c.err = 0, cmp.Or(c.err, c.ctx.Err())
	}
	return c.err == nil
}

// spend takes bytes off the room, and reports whether the census goes on.
func (c *census) spend(bytes uint64) bool {
	if bytes > c.room {
		c.err = cmp.Or(c.err, errCorrupt)
	}
	c.room -= min(bytes, c.room)
	return c.err == nil
}

// fail notes a read that went wrong. Memory that has just been unmapped only makes the result an estimate.
func (c *census) fail(err error) {
	if errors.Is(err, target.ErrUnmapped) {
		c.doubt = cmp.Or(c.doubt, whyChanged)
	} else {
		c.err = cmp.Or(c.err, err)
	}
}

// copyInto reads a range, with zeros for what is not resident. The states of its pages are looked up afresh,
// since a fork may have come since the survey, and the faster way to read would then copy them.
func (c *census) copyInto(into []byte, address uint64) {
	count := int(target.PageCount(address, uint64(len(into))))
	c.states = append(c.states[:0], make([]target.PageState, count)...)
	if err := c.memory.PageStates(address, c.states); err != nil {
		c.fail(err)
		clear(c.states)
	}
	c.advance(uint64(len(into)) + cellBytes)
	for first, next := 0, 1; first < count; first, next = next, next+1 {
		state := c.states[first]
		for next < count && c.states[next] == state {
			next++
		}
		part := into[:min(uint64(next-first)*target.PageSize-address%target.PageSize, uint64(len(into)))]
		if !state.IsResident() {
			clear(part)
		} else if err := c.memory.ReadResident(part, address, state); err != nil {
			c.fail(err)
			clear(part)
		}
		into, address = into[len(part):], address+uint64(len(part))
	}
}

// read returns at most windowBytes from outside the pools, which are valid until the next call. If they have to
// be copied, so is all up to ahead.
func (c *census) read(address, size, ahead uint64) []byte {
	if !c.hasRead(address, size) {
		c.windowStart, c.window = address, c.storage[1][:min(max(address+size, ahead)-address, windowBytes)]
		c.copyInto(c.window, address)
	}
	return c.window[address-c.windowStart:][:size]
}

func (c *census) hasRead(address, size uint64) bool {
	return address >= c.windowStart && address+size <= c.windowStart+uint64(len(c.window))
}

// peek reads a structure that may lie anywhere, even in a file. It returns as much as can be had.
func (c *census) peek(address, size uint64) []byte {
	if target.MappingAt(c.maps, address) == nil || !c.advance(size+cellBytes) {
		return nil
	}
	data := make([]byte, size)
	n, _ := c.memory.ReadAt(data, int64(address))
	return data[:n]
}
