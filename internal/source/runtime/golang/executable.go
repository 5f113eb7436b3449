package golang

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"io"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	maxSegments     = 256
	maxVersionBytes = 128
)

// executable is what the file of a Go program says. Its addresses are virtual
// ones, to which a process adds its bias.
type executable struct {
	release
	machine elf.Machine
	buildID string
	entry   uint64
	loads   []elf.Prog64
	// relro is the data that becomes read-only after loading.
	relro span
	// holdsC is true if a C compiler made part of the file.
	holdsC bool
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) size() uint64 { return s.end - s.start }

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }

func (s span) plus(offset uint64) span { return span{s.start + offset, s.end + offset} }

// readExecutable returns nil and no error for a file that is not a Go program.
func readExecutable(source io.ReaderAt) (*executable, error) {
	file, _ := elffile.New(source, elffile.NewBudget(1<<20))
	if file == nil {
		return nil, nil
	}
	version, isGo := readVersion(file.Section(".go.buildinfo").At(0))
	if !isGo {
		return nil, nil
	}
	e := &executable{machine: file.Machine, buildID: file.BuildID, holdsC: file.Section(".eh_frame") != nil}
	var err error
	e.release, err = releaseOf(version)
	if err != nil {
		return nil, err
	}
	if file.WordSize != wordSize || e.machine != elf.EM_X86_64 && e.machine != elf.EM_AARCH64 {
		return nil, errors.New("only programs for amd64 and arm64 can be read from outside; the SDK works everywhere")
	}
	if !e.readSegments(source) {
		return nil, errUnrecognized
	}
	return e, nil
}

func readVersion(info *elffile.Cursor) (version string, isGo bool) {
	const magic, headerBytes, hasInlineStrings = "\xff Go buildinf:", 32, 2
	header := info.Bytes(headerBytes)
	if header == nil || string(header[:len(magic)]) != magic {
		return "", false
	}
	if header[len(magic)+1]&hasInlineStrings == 0 {
		return "a Go before 1.18", true
	}
	version = string(info.Bytes(int(min(info.ULEB(), maxVersionBytes))))
	if version == "" {
		version = "an unnamed Go"
	}
	return version, true
}

func (e *executable) readSegments(source io.ReaderAt) bool {
	read := func(offset uint64, into any) bool {
		return offset < maxAddress && binary.Read(io.NewSectionReader(source, int64(offset), maxAddress), binary.LittleEndian, into) == nil
	}
	var header elf.Header64
	if !read(0, &header) || header.Phnum > maxSegments {
		return false
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !read(header.Phoff, segments) {
		return false
	}
	e.entry = header.Entry
	for _, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case max(s.Off, s.Vaddr, s.Filesz, s.Memsz) >= maxAddress:
			return false
		case kind == elf.PT_LOAD:
			e.loads = append(e.loads, s)
		case kind == elf.PT_GNU_RELRO:
			e.relro = span{s.Vaddr, s.Vaddr + s.Memsz}
		}
	}
	return true
}

// data returns the writable addresses whose first values are in the file.
func (e *executable) data() (spans []span) {
	for _, s := range e.loads {
		at := span{s.Vaddr, s.Vaddr + s.Filesz}
		if e.relro.holds(at.start) {
			at.start = e.relro.end
		}
		if elf.ProgFlag(s.Flags)&elf.PF_W != 0 && at.start < at.end {
			spans = append(spans, at)
		}
	}
	return spans
}

// zeroed returns the pages of global variables that no file backs.
func (e *executable) zeroed() (pages span) {
	for _, s := range e.loads {
		if start, end := alignUp(s.Vaddr+s.Filesz, pageSize), alignUp(s.Vaddr+s.Memsz, pageSize); end > start+pages.size() {
			pages = span{start, end}
		}
	}
	return pages
}

// image reads an executable's file by virtual address.
type image struct {
	loads []elf.Prog64
	file  io.ReaderAt
}

func (e *executable) image(file io.ReaderAt) image { return image{e.loads, newBlockCache(file)} }

func (i image) ReadAt(into []byte, address int64) (int, error) {
	for _, s := range i.loads {
		if distance := uint64(address) - s.Vaddr; distance < s.Filesz {
			return io.NewSectionReader(i.file, int64(s.Off), int64(s.Filesz)).ReadAt(into, int64(distance))
		}
	}
	return 0, io.EOF
}
