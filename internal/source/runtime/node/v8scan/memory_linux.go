package v8scan

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	wordBytes = 8
	// blockBytes is the size and the alignment of V8's pages.
	blockBytes = 256 << 10
)

// memory reads the pages of a running process that hold something.
type memory struct {
	mem, pagemap *os.File
	maps         []model.Mapping
	bytes        [blockBytes]byte
	words        [blockBytes / wordBytes]uint64
}

func openMemory(pid int, maps []model.Mapping) (*memory, error) {
	mem, memErr := os.Open(procfs.Path(pid, "mem"))
	pagemap, pagemapErr := os.Open(procfs.Path(pid, "pagemap"))
	m := &memory{mem: mem, pagemap: pagemap, maps: maps}
	if memErr != nil || pagemapErr != nil {
		m.close()
		return nil, fmt.Errorf("its memory cannot be read: %w", errors.Unwrap(cmp.Or(memErr, pagemapErr)))
	}
	return m, nil
}

func (m *memory) close() {
	_ = m.mem.Close()
	_ = m.pagemap.Close()
}

// each calls visit with every run of populated pages, in the order of their addresses.
// It passes over what the process unmaps meanwhile. Pages in swap are read, and so
// brought in, as the snapshot would bring them in.
func (m *memory) each(ctx context.Context, visit func(in *model.Mapping, address uint64, words []uint64)) error {
	pageSize := uint64(os.Getpagesize())
	entries := make([]byte, wordBytes*blockBytes/pageSize)
	for i := range m.maps {
		in := &m.maps[i]
		for block := in.Start; block < in.End() && ctx.Err() == nil; block += blockBytes {
			count := min(blockBytes, in.End()-block) / pageSize
			if _, err := m.pagemap.ReadAt(entries[:wordBytes*count], int64(block/pageSize*wordBytes)); err != nil {
				return fmt.Errorf("its memory cannot be read: %w", err)
			}
			for first, end := uint64(0), uint64(0); first < count; first = end + 1 {
				for end = first; end < count && procfs.Page(binary.NativeEndian.Uint64(entries[wordBytes*end:])).Populated(); {
					end++
				}
				if end > first {
					visit(in, block+first*pageSize, m.read(block+first*pageSize, (end-first)*pageSize))
				}
			}
		}
	}
	return ctx.Err()
}

func (m *memory) read(address, size uint64) []uint64 {
	n, _ := m.mem.ReadAt(m.bytes[:size], int64(address))
	words := m.words[:n/wordBytes]
	for i := range words {
		words[i] = binary.NativeEndian.Uint64(m.bytes[wordBytes*i:])
	}
	return words
}
