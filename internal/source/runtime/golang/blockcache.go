package golang

import (
	"cmp"
	"io"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	cachedBlocks = 64
	// blockBytes divides the size of every page, so a block is readable as a whole or not at all.
	blockBytes = 4 << 10
)

// blockCache is a reader that turns many small reads that lie close together into few.
type blockCache struct {
	source io.ReaderAt
	blocks [cachedBlocks]struct {
		start int64
		data  []byte
	}
}

func newBlockCache(source io.ReaderAt) *blockCache { return &blockCache{source: source} }

func (c *blockCache) ReadAt(into []byte, offset int64) (n int, err error) {
	for n < len(into) {
		at := offset + int64(n)
		if at < 0 {
			return n, io.EOF
		}
		start, block := at-at%blockBytes, &c.blocks[at/blockBytes%cachedBlocks]
		if block.data == nil {
			block.data = make([]byte, 0, blockBytes)
		}
		if len(block.data) == 0 || block.start != start {
			var length int
			length, err = c.source.ReadAt(block.data[:blockBytes], start)
			block.start, block.data = start, block.data[:length]
		}
		if at-start >= int64(len(block.data)) {
			return n, cmp.Or(err, io.EOF)
		}
		n += copy(into[n:], block.data[at-start:])
	}
	return n, nil
}

// pageGroup holds the states of neighbouring pages, which cost little more to look up than one.
type pageGroup [64]target.PageState

// pageReader reads blocks, each of which lies within a page. It looks up each group of pages once.
type pageReader struct {
	memory target.Memory
	groups map[uint64]*pageGroup
}

func (r pageReader) ReadAt(block []byte, address int64) (int, error) {
	const groupPages = uint64(len(pageGroup{}))
	page := uint64(address) / pageSize
	group := r.groups[page/groupPages]
	if group == nil {
		group = new(pageGroup)
		if err := r.memory.PageStates((page-page%groupPages)*pageSize, group[:]); err != nil {
			return 0, err
		}
		r.groups[page/groupPages] = group
	}
	if !group[page%groupPages].IsResident() {
		return r.memory.ReadAt(block, address)
	}
	if err := r.memory.ReadResident(block, uint64(address), target.Shared); err != nil {
		return 0, err
	}
	return len(block), nil
}
