package tracker

import (
	"iter"
	"math/bits"
	"slices"
)

const pageEntries = 256

type blockPage [pageEntries]block

// hashedBlocks is an open-addressed table that takes any block.
type hashedBlocks struct {
	pages []*blockPage
	owned []bool // for each page, whether no other table has it
	count int
	shift int // turns a hash into an index
}

func (t *hashedBlocks) fork() hashedBlocks {
	clear(t.owned)
	return hashedBlocks{slices.Clone(t.pages), make([]bool, len(t.owned)), t.count, t.shift}
}

func (t *hashedBlocks) home(address uint64) uint {
	return uint(address * 0x9e3779b97f4a7c15 >> (t.shift & 63))
}

func (t *hashedBlocks) mask() uint { return uint(len(t.pages))*pageEntries - 1 }

func (t *hashedBlocks) at(index uint) *block { return &t.pages[index/pageEntries][index%pageEntries] }

func (t *hashedBlocks) set(index uint, b block) {
	if page := index / pageEntries; !t.owned[page] {
		private := *t.pages[page]
		t.pages[page], t.owned[page] = &private, true
	}
	*t.at(index) = b
}

// locate returns the entry that holds address, or the empty one where it belongs.
func (t *hashedBlocks) locate(address uint64) (uint, *block) {
	for index := t.home(address); ; index = (index + 1) & t.mask() {
		if entry := t.at(index); entry.address == address || entry.address == 0 {
			return index, entry
		}
	}
}

func (t *hashedBlocks) all() iter.Seq[*block] {
	return func(yield func(*block) bool) {
		for _, page := range t.pages {
			for i := range page {
				if page[i].address != 0 && !yield(&page[i]) {
					return
				}
			}
		}
	}
}

// put adds a block, and returns the one that had its address, if any.
func (t *hashedBlocks) put(b block) (replaced block) {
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
func (t *hashedBlocks) take(address uint64) block {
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

func (t *hashedBlocks) grow() {
	old := *t
	pages := make([]blockPage, max(1, 2*len(old.pages)))
	t.pages, t.owned = make([]*blockPage, len(pages)), make([]bool, len(pages))
	t.shift = 64 - bits.TrailingZeros(uint(len(pages))*pageEntries)
	for i := range pages {
		t.pages[i], t.owned[i] = &pages[i], true
	}
	for b := range old.all() {
		_, entry := t.locate(b.address)
		*entry = *b
	}
}
