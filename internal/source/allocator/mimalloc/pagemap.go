package mimalloc

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// The second level of the page map has a pointer to a descriptor for each slice. Of a huge page it
	// has only the first few.
	slicesPerLeaf = 1 << 13
	leafSize      = slicesPerLeaf * wordSize
	// descriptorSize covers the fields that are read in any release.
	descriptorSize = 128
	// pagesAtOnce is how many descriptors are read before their pages are. The two may lie far apart.
	pagesAtOnce = 256
	// maxBlockSize keeps the size of a page from overflowing.
	maxBlockSize = 1 << 47
)

// descriptorLayout has the offsets of the fields of a descriptor in version 3.
type descriptorLayout struct {
	free, localFree, threadFree, used, capacity, reserved, blockSize, keys int
	// firstBlock returns the address of the first block.
	firstBlock func(descriptor uint64, data []byte) uint64
}

const atFirstBlockField = 48

var descriptorLayouts = []descriptorLayout{
	{ // 3.0 to 3.3
		free: 8, localFree: 24, threadFree: 32, used: 16, capacity: 18, reserved: 20, blockSize: 40, keys: 56,
		firstBlock: func(_ uint64, data []byte) uint64 { return allocator.Word(data, atFirstBlockField) },
	},
	{ // 3.4
		free: 8, localFree: 24, threadFree: 32, used: 16, capacity: 18, reserved: 20, blockSize: 40, keys: 56,
		firstBlock: func(descriptor uint64, data []byte) uint64 {
			return descriptor + uint64(allocator.HalfWord(data, atFirstBlockField))*wordSize
		},
	},
	{ // 3.6
		free: 16, localFree: 24, threadFree: 64, used: 40, capacity: 56, reserved: 58, blockSize: 32, keys: 96,
		firstBlock: func(descriptor uint64, data []byte) uint64 {
			return descriptor + allocator.Word(data, atFirstBlockField)
		},
	},
}

// entry is a run of slices for which the page map has the same descriptor.
type entry struct {
	span
	descriptor uint64
}

// pageMap is the part of a pass that reads one copy of version 3.
type pageMap struct {
	*pass
	variables
	// open holds the parts of the arenas that are no tables, and that the pass has not yet come to.
	open []span
	// reached is the end of the last page, and last its descriptor.
	reached, last uint64
}

// addPageMap counts the pages and arenas of the module with some data, if it is version 3.
func (p *pass) addPageMap(data span) error {
	v, err := p.findVariables(data)
	if err != nil || v.root == (span{}) {
		return err
	}
	type leaf struct{ address, start uint64 }
	var leaves []leaf
	// The first leaf is for the null pointer, and may be cut short.
	err = p.Words(span{Start: v.root.Start + wordSize, End: v.root.End}, func(at, address uint64) {
		leaves = append(leaves, leaf{address, (at - v.root.Start) / wordSize * slicesPerLeaf * sliceSize})
	})
	if err != nil {
		return err
	}

	p.pageMaps++
	m := pageMap{pass: p, variables: v}
	m.addTables()
	for _, l := range leaves {
		if err := cmp.Or(m.addLeaf(l.address, l.start), p.Err()); err != nil {
			return err
		}
	}
	m.addGapsUpTo(^uint64(0))
	return p.Err()
}

// addTables counts mimalloc's own memory, and notes what it leaves of the arenas.
func (m *pageMap) addTables() {
	m.addOwnMapping(m.root)
	tables := m.tables
	for _, a := range m.arenas {
		m.Claim(a.span)
		next := a.Start
		for ; len(tables) > 0 && tables[0].Start < a.End; tables = tables[1:] {
			if table := tables[0]; table.Start >= next {
				m.AddMetadata(table)
				m.open, next = append(m.open, span{Start: next, End: table.Start}), table.End
			}
		}
		m.open = append(m.open, span{Start: min(next, a.End), End: a.End})
	}
}

func (m *pageMap) addOwnMapping(s span) {
	s = span{Start: allocator.AlignDown(s.Start, target.PageSize), End: allocator.AlignUp(s.End, target.PageSize)}
	m.AddMetadata(s)
	m.Claim(s)
}

// addLeaf counts the pages that start in the part of the address space that a leaf stands for.
func (m *pageMap) addLeaf(leaf, start uint64) error {
	if leaf%target.PageSize != 0 {
		return allocator.Damage{What: "a broken page map", Address: m.root.Start}
	}
	var entries []entry
	err := m.Words(span{Start: leaf, End: leaf + leafSize}, func(address, descriptor uint64) {
		slice := start + (address-leaf)/wordSize*sliceSize
		if descriptor != m.last {
			entries = append(entries, entry{span{Start: slice}, descriptor})
		}
		m.last = descriptor
		if entries != nil {
			entries[len(entries)-1].End = slice + sliceSize
		}
	})
	if err != nil {
		return err
	}
	m.addOwnMapping(span{Start: leaf, End: leaf + leafSize})

	pages := make([]page, 0, min(len(entries), pagesAtOnce))
	for batch := range slices.Chunk(entries, pagesAtOnce) {
		pages = pages[:0]
		for _, e := range batch {
			pages = append(pages, m.readPage(e))
		}
		for i := range pages {
			m.place(&pages[i])
		}
		if m.Err() != nil {
			break
		}
	}
	return m.Err()
}

// readPage returns a page that is not sound if the descriptor fits no layout.
func (m *pageMap) readPage(e entry) page {
	data, err := m.At(e.descriptor, descriptorSize)
	if err != nil {
		m.Doubt(0, err)
		return page{span: e.span, descriptor: e.descriptor}
	}
	for i := range descriptorLayouts {
		g := descriptorLayouts[i].read(e, data)
		if a := m.arenaAt(g.Start); a != nil {
			g.End = max(g.End, g.Start+a.slicesOf(g.Start, data)*sliceSize)
		}
		if g.blockSize < maxBlockSize && g.firstBlock-g.Start <= sliceSize && g.isSound() {
			if g.isWorthWatching() {
				m.Watch(e.descriptor, data)
			}
			return g
		}
	}
	return page{span: e.span, descriptor: e.descriptor}
}

func (l *descriptorLayout) read(e entry, data []byte) page {
	g := page{
		descriptor: e.descriptor, firstBlock: l.firstBlock(e.descriptor, data),
		blockSize: allocator.Word(data, l.blockSize),
		reserved:  short(data, l.reserved), capacity: short(data, l.capacity), used: short(data, l.used),
		free: allocator.Word(data, l.free), localFree: allocator.Word(data, l.localFree),
		threadFree: allocator.Word(data, l.threadFree), threadFreeAt: l.threadFree, usedAt: l.used,
	}
	g.span = span{Start: e.Start, End: allocator.AlignUp(g.firstBlock+g.reserved*g.blockSize, sliceSize)}
	g.readKeys(data[l.keys:])
	return g
}

// place counts a page, and the gap before it.
func (m *pageMap) place(g *page) {
	if g.Start < m.reached { // the page map has changed since we read it
		m.doubtPage(min(g.Size(), m.reached-g.Start), g.descriptor)
		return
	}
	m.addGapsUpTo(g.Start)
	m.reached = g.End
	if !g.isSound() {
		m.doubtPage(g.Size(), g.descriptor)
		return
	}
	if m.arenaAt(g.Start) == nil {
		m.Claim(g.span)
	}
	m.release = releaseByCollect
	m.addPage(g)
}

// addGapsUpTo counts what the arenas have between the last page and an address.
func (m *pageMap) addGapsUpTo(address uint64) {
	for ; len(m.open) > 0 && m.open[0].Start < address; m.open = m.open[1:] {
		gap := span{Start: max(m.open[0].Start, m.reached), End: min(m.open[0].End, address)}
		switch isLast := gap.End == m.open[0].End; {
		case gap.Start < gap.End && isLast:
			m.addFrontier(gap)
		case gap.Start < gap.End:
			m.unused.add(m.AddUnused(gap))
			return
		case !isLast:
			return
		}
	}
}
