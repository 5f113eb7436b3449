package core

import (
	"fmt"
	"io"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/target"
)

// memory is the target.Memory of a process in a core file.
type memory struct{ *Process }

// OpenMemory implements target.Process.
func (p *Process) OpenMemory() (target.Memory, error) { return memory{p}, nil }

func (memory) Close() {}

func (m memory) PageStates(address uint64, into []target.PageState) error {
	var mapping *model.Mapping
	for i := range into {
		page := address + uint64(i)*target.PageSize
		if mapping == nil || page-mapping.Start >= mapping.Size {
			mapping = target.MappingAt(m.maps, page)
		}
		into[i] = target.Absent
		if mapping != nil && page-mapping.Start < uint64(mapping.RSS) {
			into[i] = target.Private
		}
	}
	return nil
}

func (m memory) ReadResident(into []byte, address uint64, _ target.PageState) error {
	_, err := m.ReadAt(into, int64(address))
	return err
}

func (m memory) ReadAt(into []byte, address int64) (n int, err error) {
	for n < len(into) {
		mapping := target.MappingAt(m.maps, uint64(address)+uint64(n))
		if mapping == nil {
			return n, target.ErrUnmapped
		}
		distance, end, read := uint64(address)+uint64(n)-mapping.Start, uint64(mapping.RSS), m.readHeld
		if distance >= end {
			end, read = mapping.Size, m.readLeftOut
		}
		part := into[n:][:min(uint64(len(into)-n), end-distance)]
		if err := read(part, mapping, distance); err != nil {
			return n, err
		}
		n += len(part)
	}
	return n, nil
}

func (m memory) readHeld(into []byte, mapping *model.Mapping, distance uint64) error {
	return readFull(m.file, into, m.offsets[mapping.Start]+distance)
}

// readLeftOut takes from the mapped file what the core lacks. Anonymous memory that it lacks need not
// be zeros, since a program can ask to have any left out.
func (m memory) readLeftOut(into []byte, mapping *model.Mapping, distance uint64) error {
	if mapping.File.Inode == 0 {
		return target.ErrNotResident
	}
	file, err := m.OpenMapped(mapping)
	if err != nil {
		return fmt.Errorf("%w (%w)", target.ErrNotResident, err)
	}
	defer file.Close()
	if readFull(file, into, mapping.Offset+distance) != nil {
		return target.ErrUnmapped
	}
	return nil
}

func readFull(file io.ReaderAt, into []byte, offset uint64) error {
	if n, err := file.ReadAt(into, int64(offset)); n < len(into) {
		return fmt.Errorf("read at %d: %w", offset, err)
	}
	return nil
}
