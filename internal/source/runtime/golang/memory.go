package golang

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	wordSize = 8
	// maxAddress is past the end of what the Go runtime uses.
	maxAddress = 1 << 48
)

var pageSize = target.PageSize

// The reasons for giving no sizes, worded for the user.
var (
	errUnrecognized = errors.New("its runtime is not laid out as in any release that memcensus knows; " +
		"the SDK reports from inside")
	errUnsound = errors.New("its counters do not add up; they kept changing, " +
		"or its runtime has been modified")
)

func alignUp(n, to uint64) uint64 { return (n + to - 1) / to * to }

// words is a piece of the target's memory.
type words []byte

func (w words) at(i int) uint64 { return binary.LittleEndian.Uint64(w[wordSize*i:]) }

func (w words) span(i int) span { return span{w.at(i), w.at(i + 1)} }

func (w words) from(i int) words { return w[wordSize*i:] }

func (w words) count() int { return len(w) / wordSize }

// reader reads the runtime's structures by their addresses, until a context is done.
type reader struct {
	ctx    context.Context //nolint:containedctx // it lives for one dump
	source io.ReaderAt
}

// read fills into from an address. One that leads nowhere is a sign of an unknown layout.
func (r reader) read(address uint64, into []byte) error {
	if err := r.ctx.Err(); err != nil {
		return err
	}
	if address >= maxAddress {
		return errUnrecognized
	}
	n, err := r.source.ReadAt(into, int64(address))
	if n == len(into) {
		return nil
	}
	return asUnrecognized(err)
}

func asUnrecognized(err error) error {
	if errors.Is(err, target.ErrUnmapped) || errors.Is(err, io.EOF) {
		return errUnrecognized
	}
	return err
}

func (r reader) words(address uint64, count int) (words, error) {
	into := make(words, wordSize*count)
	return into, r.read(address, into)
}

// memory is the address space of a Go process, for one dump.
type memory struct {
	reader
	pages target.Memory
}

// cached returns a reader for many small reads that lie close together. It sees no later change.
func (m memory) cached() reader {
	return reader{m.ctx, newBlockCache(pageReader{m.pages, map[uint64]*pageGroup{}})}
}

// search returns the first count words in a span that match. It looks only at resident pages.
func (m memory) search(within span, count int, matches func(address uint64, w words) bool) (words, error) {
	const maxSearchBytes, stepBytes = 256 << 20, 32 << 10
	notFound := errUnrecognized
	// Each piece overlaps the next, so that no match is cut in two.
	buffer := make(words, stepBytes+wordSize*(count-1))
	end := min(within.end, within.start+maxSearchBytes)
	for start := alignUp(within.start, wordSize); start < end; start += stepBytes {
		piece := buffer[:min(uint64(len(buffer)), alignUp(end, pageSize)-start)]
		resident, swapped, err := target.ReadSparse(m.pages, piece, start)
		if err != nil || m.ctx.Err() != nil {
			return nil, cmp.Or(m.ctx.Err(), asUnrecognized(err))
		}
		if swapped > 0 {
			notFound = target.ErrNotResident
		}
		for address := start; resident > 0 && piece.count() >= count; address, piece = address+wordSize, piece.from(1) {
			if matches(address, piece) {
				// A part of it may lie on a swapped page, and then has read as zeros.
				return m.words(address, count)
			}
		}
	}
	return nil, notFound
}
