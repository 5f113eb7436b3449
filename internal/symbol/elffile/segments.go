package elffile

import (
	"debug/elf"
	"io"
)

// Segment is a program header, which tells the loader of one part of the file.
type Segment struct {
	Kind  elf.ProgType
	Flags elf.ProgFlag
	// Offset and FileSize place it in the file.
	Offset, FileSize uint64
	// Address and MemorySize place it in memory. What lies beyond FileSize starts as zeros.
	Address, MemorySize uint64
}

// Segments are the program headers of a file.
type Segments []Segment

// Segments returns the program headers that can be read, and whose numbers are not absurd.
func (f *File) Segments() Segments {
	if f.segments != nil {
		return f.segments
	}
	f.segments = Segments{}
	header := f.at(0)
	for i := range min(f.programHeaders.count, maxHeaders) {
		header.MoveTo(f.programHeaders.offset + i*f.programHeaders.entrySize)
		s := Segment{Kind: elf.ProgType(header.Uint(4))}
		// The two classes have the flags in different places.
		s.Flags = elf.ProgFlag(header.Uint(f.WordSize - 4))
		s.Offset, s.Address, _ = header.Word(), header.Word(), header.Word()
		s.FileSize, s.MemorySize = header.Word(), header.Word()
		if f.WordSize == 4 {
			s.Flags = elf.ProgFlag(header.Uint(4))
		}
		if !header.Failed() && max(s.Offset, s.FileSize, s.MemorySize) < maxOffset {
			f.segments = append(f.segments, s)
		}
	}
	return f.segments
}

// Image returns a reader of the file that goes by virtual address. A read ends with its segment.
func (s Segments) Image(file io.ReaderAt) io.ReaderAt { return image{s, file} }

type image struct {
	segments Segments
	file     io.ReaderAt
}

func (i image) ReadAt(into []byte, address int64) (int, error) {
	for _, s := range i.segments {
		if distance := uint64(address) - s.Address; s.Kind == elf.PT_LOAD && distance < s.FileSize {
			return io.NewSectionReader(i.file, int64(s.Offset), int64(s.FileSize)).ReadAt(into, int64(distance))
		}
	}
	return 0, io.EOF
}

// AddressOf returns the virtual address of the code at an offset in the file.
func (f *File) AddressOf(offset uint64) (address uint64, ok bool) {
	for _, s := range f.Segments() {
		if s.Kind == elf.PT_LOAD && offset >= s.Offset && offset-s.Offset < s.FileSize {
			return s.Address + offset - s.Offset, true
		}
	}
	return 0, false
}

// IsStatic reports whether the file is a program that runs without the loader.
func (f *File) IsStatic() bool {
	var dynamic Segment
	for _, s := range f.Segments() {
		switch s.Kind {
		case elf.PT_INTERP:
			return false
		case elf.PT_DYNAMIC:
			dynamic = s
		}
	}
	// The loader itself has no loader, but does have a library's name.
	entries := f.at(dynamic.Offset)
	for range min(dynamic.FileSize/uint64(2*f.WordSize), maxHeaders) {
		if tag, _ := entries.Word(), entries.Word(); elf.DynTag(tag) == elf.DT_SONAME {
			return false
		}
	}
	return true
}
