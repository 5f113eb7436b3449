package v8scan

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	wordBytes = 8
	// blockBytes is the size and the alignment of V8's pages.
	blockBytes = 256 << 10
)

// Memory reads a process that is about to be attached to. Unlike other readers it
// brings pages back from swap, as attaching will. It faults in no others.
type Memory struct {
	target.Memory
	process target.Process
}

// OpenMemory opens the memory of a process.
func OpenMemory(process target.Process) (Memory, error) {
	memory, err := process.OpenMemory()
	return Memory{memory, process}, err
}

// ReadAt implements io.ReaderAt.
func (m Memory) ReadAt(into []byte, address int64) (int, error) {
	n, err := m.Memory.ReadAt(into, address)
	if !errors.Is(err, target.ErrNotResident) {
		return n, err
	}
	faulting, err := target.OpenWritable(m.process)
	if err != nil {
		return n, err
	}
	defer faulting.Close()
	runs, err := target.Runs(m, uint64(address)+uint64(n), uint64(len(into)-n))
	for i := 0; i < len(runs) && err == nil; i++ {
		var reader io.ReaderAt = m.Memory
		if runs[i].State == target.Swapped {
			reader = faulting
		}
		var length int
		length, err = reader.ReadAt(into[n:][:runs[i].Size], int64(runs[i].Start))
		n += length
	}
	return n, err
}

// visitor is given the words of a run of pages.
type visitor func(in *model.Mapping, address uint64, words []uint64)

// each visits every run of pages that hold something, in the order of their addresses. It passes
// over what the process unmaps meanwhile.
func (m Memory) each(ctx context.Context, maps []model.Mapping, visit visitor) error {
	bytes, words := make([]byte, blockBytes), make([]uint64, blockBytes/wordBytes)
	states := make([]target.PageState, blockBytes/target.PageSize)
	for i := range maps {
		in := &maps[i]
		for block := in.Start; block < in.End() && ctx.Err() == nil; block += blockBytes {
			count := min(blockBytes, in.End()-block) / target.PageSize
			if err := m.PageStates(block, states[:count]); err != nil {
				return fmt.Errorf("its memory cannot be read: %w", err)
			}
			for first, end := uint64(0), uint64(0); first < count; first = end + 1 {
				for end = first; end < count && states[end] != target.Absent; {
					end++
				}
				if end == first {
					continue
				}
				address := block + first*target.PageSize
				n, err := m.ReadAt(bytes[:(end-first)*target.PageSize], int64(address))
				if err != nil && !errors.Is(err, target.ErrUnmapped) {
					return fmt.Errorf("its memory cannot be read: %w", err)
				}
				for w := range n / wordBytes {
					words[w] = binary.NativeEndian.Uint64(bytes[wordBytes*w:])
				}
				visit(in, address, words[:n/wordBytes])
			}
		}
	}
	return ctx.Err()
}
