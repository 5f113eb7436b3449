package python

import (
	"cmp"
	"math/bits"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// statesAtOnce is how many pages are looked up together.
	statesAtOnce = 1024
	// After so many pages in a row that begin with nothing known, only those that could begin a pool are probed.
	maxMisses       = 16
	maxSurveysAgain = 32

	// The C library gives a large block a mapping of its own, with a header that has this flag in its size.
	chunkHeaderBytes, mappedFlag, leastMappedChunk = 16, 2, 128 << 10
	// From 3.11 on, frames lie in chunks with a link to the previous one, a size, and the words in use.
	leastFrameChunk, largestFrameChunk = 16 << 10, 1 << 20
)

// mayHoldObjects reports whether a mapping could be pymalloc's or malloc's.
func mayHoldObjects(m *model.Mapping) bool {
	isHeap := m.Category == model.CategoryAnonymous || m.Category == model.CategoryMalloc
	return isHeap && m.Perms&model.PermWrite != 0
}

// prober looks at the starts of pages, from low addresses to high.
type prober struct {
	*census
	// next is the first address that is not inside something known.
	next   uint64
	misses int
	header [poolHeaderBytes]byte
}

// survey notes which pages take up memory, and finds the pools. It needs none of pymalloc's variables, which have
// no symbols, move with every release, and exist once for each interpreter.
func (c *census) survey() {
	p := prober{census: c}
	for i := range c.maps {
		if m := &c.maps[i]; mayHoldObjects(m) {
			p.addPages(m, m.Start, m.End())
		}
	}
}

func (c *census) isSurveyed(start, size uint64) bool {
	return c.space.at(start).present&cellBit(start) != 0 && c.isMapped(start, size)
}

// surveyAgain adds a buffer that has moved to new pages since the survey, and reports whether it is there. To
// miss one list could be to miss most of the heap.
func (c *census) surveyAgain(start, size uint64) bool {
	if m := target.MappingAt(c.maps, start); m != nil && m.File.Inode != 0 {
		return false // all empty dictionaries share one static table
	}
	c.doubt = cmp.Or(c.doubt, whyChanged)
	if c.surveysAgain == maxSurveysAgain {
		return false
	}
	c.surveysAgain++
	if c.remap != nil {
		c.maps = c.remap()
	}
	if !c.isMapped(start, size) {
		return false
	}
	p, before := prober{census: c, next: maxAddress}, c.foreignBytes
	p.addPages(target.MappingAt(c.maps, start), start&^(target.PageSize-1), start+size)
	c.room += passes * (c.foreignBytes - before)
	return true
}

func (p *prober) addPages(m *model.Mapping, start, end uint64) {
	var states [statesAtOnce]target.PageState
	c := p.census
	sparse, _ := c.memory.(target.SparsePages)
	p.misses = 0
	for start < end && c.advance(statesAtOnce*wordSize) {
		batch := states[:min(statesAtOnce, target.PageCount(start, end-start))]
		if err := c.memory.PageStates(start, batch); err != nil {
			c.fail(err)
			break
		}
		before := c.foreignBytes
		for _, state := range batch {
			p.addPage(m, start, state)
			start += target.PageSize
		}
		if sparse != nil && c.foreignBytes == before && start < end {
			if occupied, err := sparse.NextOccupied(start, end); err == nil {
				start = max(start, occupied)
			}
		}
	}
}

func (p *prober) addPage(m *model.Mapping, page uint64, state target.PageState) {
	// Without another process that maps some of it, a shared page is the kernel's page of zeros.
	if state == target.Absent || state == target.Shared && m.SharedClean+m.SharedDirty == 0 {
		p.misses = 0
		return
	}
	if state == target.Swapped {
		p.doubt = whySwapped
	}
	for cell := page; cell < page+target.PageSize; cell += cellBytes {
		g := p.space.add(cell)
		if g == nil {
			p.err = cmp.Or(p.err, errScattered)
			return
		}
		g.use, g.present = cmp.Or(g.use, foreign), g.present|cellBit(cell)
		if state == target.Shared {
			g.shared |= cellBit(cell)
		}
		isWorthALook := cell%largePoolBytes == 0 || cell == page && p.misses < maxMisses
		if m.Category == model.CategoryAnonymous && cell >= p.next && state.IsResident() && isWorthALook {
			p.probe(cell, g)
		}
		if g.use == foreign {
			p.foreignBytes += cellBytes
		}
	}
}

// probe tells by its first bytes what begins at an address.
func (p *prober) probe(address uint64, g *granule) {
	header := p.header[:]
	if err := p.memory.ReadResident(header, address, target.Shared); err != nil {
		p.fail(err)
		return
	}
	p.advance(cellBytes)
	link, size := wordAt(header, 0), wordAt(header, wordSize)
	switch block := blockSizeOf(header, address); {
	case block != 0:
		g.use, p.next = use(block/sizeStep), address+largePoolBytes
		if last := len(p.pools) - 1; last >= 0 && p.pools[last].end == address {
			p.pools[last].end = p.next
		} else {
			p.pools = append(p.pools, span{address, p.next})
		}
	case link == 0 && size%cellBytes == mappedFlag && size > leastMappedChunk && p.isMapped(address, size-mappedFlag):
		// Only C code may know of the object in it.
		p.next = address + size - mappedFlag
		p.suspect(address + chunkHeaderBytes)
	case link%cellBytes == 0 && bits.OnesCount64(size) == 1 && size >= leastFrameChunk && size <= largestFrameChunk &&
		wordAt(header, 2*wordSize) < size/wordSize:
		p.frames = append(p.frames, span{address, address + size})
	default:
		p.misses++
		return
	}
	p.misses = 0
}

// isMapped reports whether a range lies in private memory without a gap.
func (c *census) isMapped(start, size uint64) bool {
	for end := start + size; size < maxAddress && c.advance(wordSize); {
		m := target.MappingAt(c.maps, start)
		if m == nil || m.Category != model.CategoryAnonymous && m.Category != model.CategoryMalloc {
			break
		}
		start = m.End()
		if start >= end {
			return true
		}
	}
	return false
}

// refreshed gives the current mappings what a dump knew of them. Other sources have had their turn since, and a
// growing list is likely to lie in just the memory that is new.
func refreshed(known, current []model.Mapping) []model.Mapping {
	for i := range current {
		m := &current[i]
		old := cmp.Or(target.MappingAt(known, m.Start), target.MappingAt(known, m.End()-1))
		switch {
		case old != nil && old.File == m.File && old.Perms == m.Perms:
			m.Category, m.SharedClean, m.SharedDirty = old.Category, old.SharedClean, old.SharedDirty
		case m.File.Inode == 0 && m.Perms == model.PermRead|model.PermWrite:
			m.Category = model.CategoryAnonymous
		}
	}
	return current
}
