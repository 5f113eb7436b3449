package books

import (
	"math/bits"
	"slices"
)

// block is a live allocation that was recorded.
type block struct {
	address uint64 // 0 in an empty entry
	size    int64
	site    uint32
	// generation counts the forks between the exec and the process that made it.
	generation uint32
}

const pageEntries = 256

type blockPage [pageEntries]block

// blockTable is an open-addressed table of blocks. A fork shares its pages
// until either side writes to them, as the kernel does with the heap itself.
type blockTable struct {
	pages []*blockPage
	owned []bool // for each page, whether no other table has it
	count int
	shift int // turns a hash into an index
}

func (t *blockTable) fork() blockTable {
	clear(t.owned)
	return blockTable{slices.Clone(t.pages), make([]bool, len(t.owned)), t.count, t.shift}
}

func (t *blockTable) home(address uint64) uint {
	return uint(address * 0x9e3779b97f4a7c15 >> (t.shift & 63))
}

func (t *blockTable) mask() uint { return uint(len(t.pages))*pageEntries - 1 }

func (t *blockTable) at(index uint) *block { return &t.pages[index/pageEntries][index%pageEntries] }

func (t *blockTable) set(index uint, b block) {
	if page := index / pageEntries; !t.owned[page] {
		private := *t.pages[page]
		t.pages[page], t.owned[page] = &private, true
	}
	*t.at(index) = b
}

// locate returns the entry that holds address, or the empty one where it belongs.
func (t *blockTable) locate(address uint64) (uint, *block) {
	for index := t.home(address); ; index = (index + 1) & t.mask() {
		if entry := t.at(index); entry.address == address || entry.address == 0 {
			return index, entry
		}
	}
}

// put adds a block, and returns the one that had its address, if any.
func (t *blockTable) put(b block) (replaced block) {
	if t.count >= len(t.pages)*pageEntries/2 {
		t.grow()
	}
	index, entry := t.locate(b.address)
	replaced = *entry
	if replaced.address == 0 {
		t.count++
	}
	t.set(index, b)
	return replaced
}

// take removes and returns the block at address. Its address is 0 if there is none.
func (t *blockTable) take(address uint64) block {
	if t.count == 0 {
		return block{}
	}
	gap, entry := t.locate(address)
	taken := *entry
	if taken.address == 0 {
		return taken
	}
	// Close the gap, so that no search stops short of an entry beyond it.
	mask := t.mask()
	for index := (gap + 1) & mask; t.at(index).address != 0; index = (index + 1) & mask {
		if next := t.at(index); (index-t.home(next.address))&mask >= (index-gap)&mask {
			t.set(gap, *next)
			gap = index
		}
	}
	t.set(gap, block{})
	t.count--
	return taken
}

func (t *blockTable) grow() {
	old := t.pages
	pages := make([]blockPage, max(1, 2*len(old)))
	t.pages, t.owned = make([]*blockPage, len(pages)), make([]bool, len(pages))
	t.shift = 64 - bits.TrailingZeros(uint(len(pages))*pageEntries)
	for i := range pages {
		t.pages[i], t.owned[i] = &pages[i], true
	}
	for _, page := range old {
		for i := range page {
			if page[i].address != 0 {
				_, entry := t.locate(page[i].address)
				*entry = page[i]
			}
		}
	}
}
