// Package elffile reads the sections of an ELF file that nobody vouches for.
// Unlike debug/elf it reads and inflates only the bytes that are asked for, and
// charges all it keeps to a budget. A File is not safe for concurrent use.
package elffile

import (
	"bytes"
	"debug/elf"
	"encoding/hex"
	"errors"
	"io"

	"github.com/memcensus/memcensus/internal/symbol/buildid"
)

const (
	maxHeaders = 4096
	maxIDBytes = 64
	// glanceBytes is the budget of a file that is only glanced at.
	glanceBytes = 1 << 20
	// maxScanBytes bounds the time that one file can cost: tables may point at
	// the same bytes again and again.
	maxScanBytes = 2 << 30
)

// ErrNotELF reports a file without an ELF header.
var ErrNotELF = errors.New("not an ELF file")

// File is an ELF file of either class and byte order.
type File struct {
	BuildID  string // lower-case hex; empty if it has none
	Machine  elf.Machine
	WordSize int
	// Entry is the virtual address at which a program starts.
	Entry uint64
	// Memory pays for inflated sections and for indexes built from the file.
	Memory *Budget

	source         io.ReaderAt
	bigEndian      bool
	scan           *Budget
	sections       []*Section
	programHeaders table
	segments       Segments // nil until first used
}

// table locates an array of headers.
type table struct{ offset, entrySize, count uint64 }

// Glance reads the headers of a file from which only a few facts are wanted.
func Glance(source io.ReaderAt) (*File, error) { return New(source, NewBudget(glanceBytes)) }

// New reads the headers of the file in source.
func New(source io.ReaderAt, memory *Budget) (*File, error) {
	var ident [elf.EI_NIDENT]byte
	if _, err := source.ReadAt(ident[:], 0); err != nil || !bytes.HasPrefix(ident[:], []byte(elf.ELFMAG)) {
		return nil, ErrNotELF
	}
	f := &File{
		BuildID:   buildid.Read(source),
		WordSize:  8,
		Memory:    memory,
		source:    source,
		bigEndian: elf.Data(ident[elf.EI_DATA]) == elf.ELFDATA2MSB,
		scan:      NewBudget(maxScanBytes),
	}
	if elf.Class(ident[elf.EI_CLASS]) == elf.ELFCLASS32 {
		f.WordSize = 4
	}

	header := f.at(elf.EI_NIDENT + 2)
	f.Machine = elf.Machine(header.Uint(2))
	header.Skip(4) // version
	f.Entry = header.Word()
	var sections table
	f.programHeaders.offset, sections.offset = header.Word(), header.Word()
	header.Skip(6) // flags and header size
	f.programHeaders.entrySize, f.programHeaders.count = header.Uint(2), header.Uint(2)
	sections.entrySize, sections.count = header.Uint(2), header.Uint(2)
	namesIndex := header.Uint(2)
	if header.Failed() {
		return nil, ErrNotELF
	}
	f.readSections(sections, namesIndex)
	if f.BuildID == "" {
		f.BuildID = f.buildIDFromSection()
	}
	return f, nil
}

// at returns a cursor on the raw file.
func (f *File) at(offset uint64) *Cursor {
	return &Cursor{file: f, source: f.source, offset: offset, end: maxOffset}
}

// buildIDFromSection serves files without program headers, such as those of dwz.
func (f *File) buildIDFromSection() string {
	note := f.Section(".note.gnu.build-id").At(4)
	size := note.Uint(4)
	note.Skip(8) // the type, and the name "GNU"
	if size > maxIDBytes {
		return ""
	}
	return hex.EncodeToString(note.Bytes(int(size)))
}

// SupplementLink returns the name and build id of the file into which dwz has moved what several
// debug files share.
func (f *File) SupplementLink() (name, buildID string) {
	section := f.Section(".gnu_debugaltlink")
	note := section.At(0)
	name = note.String()
	if note.Failed() || section.Size()-note.Offset() > maxIDBytes {
		return "", ""
	}
	return name, hex.EncodeToString(note.Bytes(int(section.Size() - note.Offset())))
}
