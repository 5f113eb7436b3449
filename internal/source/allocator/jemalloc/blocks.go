package jemalloc

import (
	"errors"
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/source/allocator"
)

// Each arena keeps its tables in a list of blocks. A block starts with its size, a link to the one before it
// and an extent's record for its unused end. The head of the list follows that in the arena's first block.
const (
	blockAlignment = 2 << 20
	atBlockSize    = 0
	atBlockLink    = 8
	atBlockRest    = 16
	// firstBlockHeader reaches beyond the head of the list, whatever the size of a record and of a mutex.
	firstBlockHeader = 2048
	// maxBlockSteps is how many alignments back the start of a block is looked for.
	maxBlockSteps = 32
	// maxBlocks is enough for the most arenas that jemalloc allows, and terabytes.
	maxBlocks = 1 << 15
)

// blockAt reads the header of the block that starts at an address, if one does.
func (w *walk) blockAt(address uint64) (size, link uint64, err error) {
	header, err := w.At(address, atBlockRest+recordSize)
	if err != nil {
		return 0, 0, ignoreDamage(err)
	}
	size, link = allocator.Word(header, atBlockSize), allocator.Word(header, atBlockLink)
	rest, restSize := allocator.Word(header, atBlockRest+atAddress), allocator.Word(header, atBlockRest+atSize)
	if (size|link)%blockAlignment != 0 || size > w.room || restSize >= size || rest+restSize != address+size {
		return 0, 0, nil
	}
	return size, link, nil
}

// ignoreDamage is for reads of addresses that are only guesses.
func ignoreDamage(err error) error {
	if errors.As(err, new(allocator.Damage)) {
		return nil
	}
	return err
}

// findBlock returns the index of the known block that holds an address, or where such a block would go.
func (w *walk) findBlock(address uint64) (i int, isKnown bool) {
	i = sort.Search(len(w.blocks), func(i int) bool { return w.blocks[i].End > address })
	return i, i < len(w.blocks) && w.blocks[i].Holds(address)
}

// addChain adds the block that starts at an address and the older ones. It returns the oldest, if that is new.
func (w *walk) addChain(address uint64) (oldest uint64, err error) {
	for len(w.blocks) < maxBlocks {
		i, isKnown := w.findBlock(address)
		if isKnown {
			break
		}
		size, link, err := w.blockAt(address)
		if size == 0 || i < len(w.blocks) && w.blocks[i].Start < address+size {
			return 0, err
		}
		w.blocks = slices.Insert(w.blocks, i, span{Start: address, End: address + size})
		if link == 0 {
			return address, nil
		}
		address = link
	}
	return 0, nil
}

// addArena adds all blocks of the arena of which one starts at an address.
func (w *walk) addArena(address uint64) error {
	oldest, err := w.addChain(address)
	if oldest == 0 {
		return err
	}
	header, err := w.At(oldest, firstBlockHeader)
	if err != nil {
		return err
	}
	header = slices.Clone(header)
	for at := atBlockRest + recordSize; at < len(header); at += wordSize {
		if head := allocator.Word(header, at); head != 0 && head%blockAlignment == 0 {
			if _, err := w.addChain(head); err != nil {
				return err
			}
		}
	}
	return nil
}

// addArenaOf adds the blocks of the arena that has a record.
func (w *walk) addArenaOf(record uint64) error {
	start := allocator.AlignDown(record, blockAlignment)
	if start == w.searched {
		return nil
	}
	w.searched = start
	for step := range uint64(maxBlockSteps) {
		if _, isKnown := w.findBlock(record); isKnown || start < step*blockAlignment {
			break
		}
		if err := w.addArena(start - step*blockAlignment); err != nil {
			return err
		}
	}
	return nil
}
