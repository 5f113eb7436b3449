package golang

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"os"

	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	wordSize = 8
	// maxAddress is past the end of what the Go runtime uses.
	maxAddress = 1 << 48
)

var pageSize = uint64(os.Getpagesize())

// The reasons for giving no figure, worded for the user.
var (
	errUnrecognized = errors.New("its runtime is not laid out as in any release that memcensus knows; the SDK reports from inside")
	errUnsound      = errors.New("its counters do not add up; they kept changing, or its runtime has been modified")
	errExited       = errors.New("the process was exiting")
)

func alignUp(n, to uint64) uint64 { return (n + to - 1) / to * to }

// words is a piece of the target's memory.
type words []byte

func (w words) at(i int) uint64 { return binary.LittleEndian.Uint64(w[wordSize*i:]) }

func (w words) span(i int) span { return span{w.at(i), w.at(i + 1)} }

func (w words) from(i int) words { return w[wordSize*i:] }

func (w words) count() int { return len(w) / wordSize }

// memory is the address space of the target, as /proc/PID/mem and pagemap give it.
type memory struct {
	ctx          context.Context //nolint:containedctx // it lives for one answer
	mem, pagemap io.ReaderAt
}

func (m memory) read(address uint64, into []byte) error {
	if address >= maxAddress {
		return errUnrecognized
	}
	return m.readFrom(m.mem, address, into)
}

func (m memory) words(address uint64, count int) (words, error) {
	into := make(words, wordSize*count)
	return into, m.read(address, into)
}

// entries fills into with the pagemap's entries from the page at address on.
func (m memory) entries(address uint64, into words) error {
	return m.readFrom(m.pagemap, address/pageSize*wordSize, into)
}

func (m memory) readFrom(source io.ReaderAt, offset uint64, into []byte) error {
	if err := m.ctx.Err(); err != nil {
		return err
	}
	switch n, err := source.ReadAt(into, int64(offset)); {
	case n == len(into):
		return nil
	case n == 0 && errors.Is(err, io.EOF):
		return errExited
	}
	return errUnrecognized
}

// search returns the first count words in a span that match. It skips
// pages that are not in memory, since to read one would bring it in.
func (m memory) search(within span, count int, matches func(address uint64, w words) bool) (words, error) {
	const maxSearchBytes = 256 << 20
	entry, held := make(words, wordSize), make(words, 0, pageSize+uint64(wordSize*count))
	for page := within.start / pageSize * pageSize; page < min(within.end, within.start+maxSearchBytes); page += pageSize {
		if err := m.entries(page, entry); err != nil {
			return nil, err
		}
		if !procfs.Page(entry.at(0)).Populated() {
			held = held[:0]
			continue
		}
		carried := len(held)
		held = held[:carried+int(pageSize)]
		if err := m.read(page, held[carried:]); err != nil {
			return nil, err
		}
		rest := held
		for address := page - uint64(carried); rest.count() >= count; address, rest = address+wordSize, rest.from(1) {
			if matches(address, rest) {
				return rest, nil
			}
		}
		held = held[:copy(held, rest)]
	}
	return nil, errUnrecognized
}

const (
	blockSize    = 4 << 10
	cachedBlocks = 64
)

// blockCache turns many small reads that lie close together into few.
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
		start, block := at-at%blockSize, &c.blocks[at/blockSize%cachedBlocks]
		if block.data == nil {
			block.data = make([]byte, 0, blockSize)
		}
		if len(block.data) == 0 || block.start != start {
			var length int
			length, err = c.source.ReadAt(block.data[:blockSize], start)
			block.start, block.data = start, block.data[:length]
		}
		if at-start >= int64(len(block.data)) {
			return n, cmp.Or(err, io.EOF)
		}
		n += copy(into[n:], block.data[at-start:])
	}
	return n, nil
}
