package elffile

import (
	"bytes"
	"debug/elf"
	"io"
	"strings"
)

const (
	// maxOffset keeps sums of offsets and sizes from overflowing.
	maxOffset           = 1 << 48
	maxSectionNameBytes = 64
)

// Section is the content of a section, inflated if it is compressed. A nil
// Section is empty, so callers need not tell absent from damaged.
type Section struct {
	file    *File
	name    string
	kind    elf.SectionType
	flags   elf.SectionFlag
	link    uint64
	offset  uint64
	size    uint64
	content io.ReaderAt // nil until first used
}

func (f *File) readSections(headers table, namesIndex uint64) {
	if headers.count > maxHeaders || namesIndex >= headers.count {
		return
	}
	nameOffsets := make([]uint64, headers.count)
	header := f.at(0)
	for i := range headers.count {
		header.MoveTo(headers.offset + i*headers.entrySize)
		s := &Section{file: f}
		nameOffsets[i] = header.Uint(4)
		s.kind, s.flags = elf.SectionType(header.Uint(4)), elf.SectionFlag(header.Word())
		header.Word() // address
		s.offset, s.size, s.link = header.Word(), header.Word(), header.Uint(4)
		// A split debug file keeps the headers of the sections that it leaves out.
		if header.Failed() || s.kind == elf.SHT_NOBITS || s.size == 0 || max(s.offset, s.size) > maxOffset {
			s = nil
		}
		f.sections = append(f.sections, s)
	}
	names := f.sections[namesIndex].At(0)
	for i, s := range f.sections {
		if s != nil {
			names.MoveTo(nameOffsets[i])
			if name := names.String(); len(name) <= maxSectionNameBytes {
				s.name = name
			}
		}
	}
}

// Section returns the section with the given name, or nil. ".debug_x" also finds
// ".zdebug_x", as older tools call it when compressed.
func (f *File) Section(name string) *Section {
	compressed := strings.Replace(name, ".debug_", ".zdebug_", 1)
	for _, s := range f.sections {
		if s != nil && (s.name == name || s.name == compressed) {
			return s
		}
	}
	return nil
}

// SectionOfType returns the first section of the given type, or nil.
func (f *File) SectionOfType(kind elf.SectionType) *Section {
	for _, s := range f.sections {
		if s != nil && s.kind == kind {
			return s
		}
	}
	return nil
}

// Linked returns the section that s refers to, such as a symbol table's names.
func (s *Section) Linked() *Section {
	if s == nil || s.link >= uint64(len(s.file.sections)) {
		return nil
	}
	return s.file.sections[s.link]
}

// Size returns the size of the content, as the file claims it.
func (s *Section) Size() uint64 {
	if s == nil {
		return 0
	}
	s.open()
	return s.size
}

// At returns a cursor at an offset in the content.
func (s *Section) At(offset uint64) *Cursor {
	if s == nil {
		return &Cursor{failed: true}
	}
	s.open()
	return &Cursor{file: s.file, source: s.content, offset: offset, end: s.size}
}

// Reader returns the content as a stream.
func (s *Section) Reader() io.Reader {
	size := s.Size()
	if size == 0 {
		return strings.NewReader("")
	}
	return io.NewSectionReader(s.content, 0, int64(size))
}

// Search returns the index of one of the texts that occurs in the first limit bytes,
// or -1. It reads piece by piece, and keeps nothing.
func (s *Section) Search(limit int64, texts ...string) int {
	overlap := 0
	for _, text := range texts {
		overlap = max(overlap, len(text))
	}
	content, buffer, kept := io.LimitReader(s.Reader(), limit), make([]byte, maxWindowBytes+overlap), 0
	for {
		n, err := io.ReadFull(content, buffer[kept:])
		for i, text := range texts {
			if bytes.Contains(buffer[:kept+n], []byte(text)) {
				return i
			}
		}
		if err != nil {
			return -1
		}
		kept = copy(buffer, buffer[len(buffer)-overlap:])
	}
}

func (s *Section) open() {
	if s.content != nil {
		return
	}
	header := s.file.at(s.offset)
	method, storedEnd := elf.COMPRESS_ZLIB, s.offset+s.size
	switch {
	case s.flags&elf.SHF_COMPRESSED != 0:
		method = elf.CompressionType(header.Uint(4))
		header.Skip(uint64(s.file.WordSize - 4))
		s.size = header.Word()
		header.Word() // alignment
	case strings.HasPrefix(s.name, ".zdebug_"):
		header.Skip(4) // "ZLIB", then a size that is always big-endian
		s.size = 0
		for range 8 {
			s.size = s.size<<8 | header.Uint(1)
		}
	default:
		s.content = io.NewSectionReader(s.file.source, int64(s.offset), int64(s.size))
		return
	}
	s.size = min(s.size, maxOffset)
	start := min(header.Offset(), storedEnd)
	stored := io.NewSectionReader(s.file.source, int64(start), int64(storedEnd-start))
	s.content = newInflater(stored, method, s.file.Memory)
}
