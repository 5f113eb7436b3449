package golang

import (
	"bytes"
	"cmp"
	"debug/elf"
	"errors"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// The runtime's page allocator describes the heap in chunks, each with a bitmap of
// the pages that are allocated and one of those that are released. It finds them
// through two levels of tables.
const (
	heapPageSize  = 8 << 10
	chunkSize     = 4 << 20
	bitmapWords   = chunkSize / heapPageSize / 64
	chunkBytes    = 2 * bitmapWords * wordSize
	tableEntries  = 1 << 13
	tableBytes    = tableEntries * chunkBytes
	tablesOffset  = 5 * 3 * wordSize // in pageAlloc, after the slices of summaries
	inUseOffset   = tablesOffset + (tableEntries+3)*wordSize
	maxHeapRanges = 1 << 16
	maxHeapSize   = 4 << 40
)

// The words of pageAlloc.inUse.
const (
	rangesAddress = 0
	rangesCount   = 1
	rangesBytes   = 3
	rangesCounter = 4
)

// Counters that disagree are read again, since the runtime may be changing them.
const (
	attempts   = 8
	firstPause = 200 * time.Microsecond
)

// view is the runtime of one process, while its memory is open.
type view struct {
	memory
	*executable
	*landmarks
	bias uint64
}

// state is what the runtime says of itself at one moment.
type state struct {
	counters
	// heap holds all pages of the heap, the released ones too. It is nil if their list is in swap.
	heap []span
}

// pageAlloc returns the address of the page allocator.
func (v *view) pageAlloc() uint64 { return v.bias + v.mheap + v.pageAllocator }

// readState reads the counters, and accepts them only if they add up to the heap's addresses, which
// the runtime keeps elsewhere. earlier, unless nil, is the last reading.
func (v *view) readState(earlier *state) (s state, err error) {
	memstats := make(words, wordSize*(v.systemCounters()+collectionCount+1))
	inUse := make(words, wordSize*(rangesCounter+1))
	collectorCounter := v.bias + v.memstats + uint64(wordSize*(v.systemCounters()+collectorBytes))
	for attempt := range attempts {
		if attempt > 0 {
			time.Sleep(firstPause << attempt)
		}
		if err := v.read(v.bias+v.memstats, memstats); err != nil {
			return s, err
		}
		if err := v.read(v.pageAlloc()+inUseOffset, inUse); err != nil {
			return s, err
		}
		if inUse.at(rangesCounter) != collectorCounter || inUse.at(rangesCount) > maxHeapRanges {
			return s, errUnrecognized
		}
		var sound bool
		s.counters, sound = parseCounters(&v.release, memstats)
		if !sound {
			continue
		}
		ranges, err := v.words(inUse.at(rangesAddress), 2*int(inUse.at(rangesCount)))
		switch counted := s.committed + s.released; {
		case errors.Is(err, target.ErrNotResident):
			// The list is written only when the heap grows, so it is among the first to be swapped out.
			sound = inUse.at(rangesBytes) == uint64(counted)
			if earlier != nil && earlier.committed+earlier.released == counted {
				s.heap = earlier.heap
			}
		case err != nil:
			return s, err
		default:
			s.heap, sound = parseRanges(ranges, counted)
		}
		if sound {
			s.live = v.readLive(&s.counters)
			return s, nil
		}
	}
	return s, errUnsound
}

// readLive returns what the last collection found reachable.
func (v *view) readLive(c *counters) model.Amount {
	if v.marked != 0 && c.collections > 0 {
		if marked, err := v.words(v.bias+v.marked, 1); err == nil && marked.at(0) <= uint64(c.committed+c.released) {
			return model.Known(int64(marked.at(0)))
		}
	}
	return model.Amount{}
}

func parseRanges(ranges words, counted int64) (heap []span, sound bool) {
	var total, end uint64
	for i := 0; i < ranges.count(); i += 2 {
		r := ranges.span(i)
		if r.start < end || r.end <= r.start || r.end > maxAddress || (r.start|r.end)%chunkSize != 0 {
			return nil, false
		}
		heap, total, end = append(heap, r), total+r.size(), r.end
	}
	return heap, total <= maxHeapSize && uint64(counted) == total
}

// residency is how much of the runtime's memory is resident or swapped.
type residency struct {
	inUse, free, released int64 // the heap's pages
	globals               int64
	// untouchedMetadata is what the page allocator's own tables have not used.
	untouchedMetadata int64
	// lacksBitmaps is true if some are in swap. All pages of their chunks then count as in use.
	lacksBitmaps bool
}

// pageMeter finds the pages that take up memory, a chunk at a time.
type pageMeter struct {
	memory
	states []target.PageState
	// sharesPages is false if a page that is not private can only be the kernel's
	// page of zeros, which a read of untouched memory maps.
	sharesPages bool
}

// look returns the states of the pages in at most a chunk. They are valid until the next look.
func (p *pageMeter) look(pages span) ([]target.PageState, error) {
	states := p.states[:pages.size()/pageSize]
	if err := cmp.Or(p.ctx.Err(), p.pages.PageStates(pages.start, states)); err != nil {
		return nil, asUnrecognized(err)
	}
	return states, nil
}

// takesMemory reports whether a page is resident or in swap.
func (p *pageMeter) takesMemory(state target.PageState) bool {
	return state != target.Absent && (state != target.Shared || p.sharesPages)
}

func (p *pageMeter) measure(pages span) (total int64, err error) {
	for start := pages.start; start < pages.end && err == nil; start += chunkSize {
		var states []target.PageState
		states, err = p.look(span{start, min(pages.end, start+chunkSize)})
		for _, state := range states {
			if p.takesMemory(state) {
				total += int64(pageSize)
			}
		}
	}
	return total, err
}

// measure lays the kernel's pagemap over the page allocator's bitmaps.
func (v *view) measure(heap []span, sharesPages bool) (r residency, err error) {
	meter := pageMeter{v.memory, make([]target.PageState, chunkSize/pageSize), sharesPages}
	tables, bitmaps := map[uint64]uint64{}, make(words, chunkBytes)
	cached := v.cached()
	for _, pages := range heap {
		for start := pages.start; start < pages.end; start += chunkSize {
			if err := v.readBitmaps(cached, start, tables, bitmaps); errors.Is(err, target.ErrNotResident) {
				r.lacksBitmaps = true
				copy(bitmaps, bytes.Repeat([]byte{0xff}, chunkBytes))
			} else if err != nil {
				return r, err
			}
			states, err := meter.look(span{start, start + chunkSize})
			if err != nil {
				return r, err
			}
			for i, state := range states {
				if meter.takesMemory(state) {
					r.add(bitmaps, uint64(i)*pageSize/heapPageSize)
				}
			}
		}
	}
	for _, table := range tables {
		touched, err := meter.measure(span{table, table + tableBytes})
		if err != nil {
			return r, err
		}
		r.untouchedMetadata += tableBytes - touched
	}
	r.globals, err = meter.measure(v.zeroed().plus(v.bias))
	return r, err
}

func (r *residency) add(bitmaps words, page uint64) {
	switch word, bit := int(page/64), uint64(1)<<(page%64); {
	case bitmaps.at(word)&bit != 0:
		r.inUse += int64(pageSize)
	case bitmaps.at(bitmapWords+word)&bit != 0:
		r.released += int64(pageSize)
	default:
		r.free += int64(pageSize)
	}
}

// readBitmaps reads the two bitmaps of the chunk at address. tables keeps the addresses of the
// page allocator's tables that have been used.
func (v *view) readBitmaps(from reader, address uint64, tables map[uint64]uint64, into words) error {
	if v.machine == elf.EM_X86_64 {
		address += maxAddress / 2 // there the runtime counts from the lowest negative address
	}
	chunk := address / chunkSize
	table, known := tables[chunk/tableEntries]
	if !known {
		pointer, err := v.words(v.pageAlloc()+tablesOffset+wordSize*(chunk/tableEntries), 1)
		if err != nil {
			return err
		}
		table = pointer.at(0)
		tables[chunk/tableEntries] = table
	}
	return from.read(table+chunk%tableEntries*chunkBytes, into)
}
