package golang

import (
	"debug/elf"
	"errors"
	"io"
	"slices"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const maxVersionBytes = 128

// executable is what the file of a Go program says. Its addresses are virtual
// ones, to which a process adds its bias.
type executable struct {
	release
	machine  elf.Machine
	buildID  string
	entry    uint64
	segments elffile.Segments
	// holdsC is true if a C compiler made part of the file.
	holdsC bool
}

// span is a range of addresses.
type span struct{ start, end uint64 }

func (s span) size() uint64 { return s.end - s.start }

func (s span) holds(address uint64) bool { return s.start <= address && address < s.end }

func (s span) plus(offset uint64) span { return span{s.start + offset, s.end + offset} }

// readExecutable reads a Go program's headers. It returns nil and no error for any other file.
func readExecutable(source io.ReaderAt) (*executable, error) {
	file, _ := elffile.Glance(source)
	if file == nil {
		return nil, nil
	}
	version, isGo := readVersion(file.Section(".go.buildinfo").At(0))
	if !isGo {
		return nil, nil
	}
	e := &executable{
		machine: file.Machine, buildID: file.BuildID, entry: file.Entry, segments: file.Segments(),
		holdsC: file.Section(".eh_frame") != nil,
	}
	var err error
	e.release, err = releaseOf(version)
	if err != nil {
		return nil, err
	}
	if file.WordSize != wordSize || e.machine != elf.EM_X86_64 && e.machine != elf.EM_AARCH64 {
		return nil, errors.New("only programs for amd64 and arm64 can be read from outside; the SDK works everywhere")
	}
	if slices.ContainsFunc(e.segments, func(s elffile.Segment) bool { return s.Address >= maxAddress }) {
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

// data returns the writable addresses whose first values are in the file.
func (e *executable) data() (spans []span) {
	var relro span // the data that becomes read-only after loading
	for _, s := range e.segments {
		if s.Kind == elf.PT_GNU_RELRO {
			relro = span{s.Address, s.Address + s.MemorySize}
		}
	}
	for _, s := range e.segments {
		at := span{s.Address, s.Address + s.FileSize}
		if relro.holds(at.start) {
			at.start = relro.end
		}
		if s.Kind == elf.PT_LOAD && s.Flags&elf.PF_W != 0 && at.start < at.end {
			spans = append(spans, at)
		}
	}
	return spans
}

// zeroed returns the pages of global variables that no file backs.
func (e *executable) zeroed() (pages span) {
	for _, s := range e.segments {
		start, end := alignUp(s.Address+s.FileSize, pageSize), alignUp(s.Address+s.MemorySize, pageSize)
		if s.Kind == elf.PT_LOAD && end > start+pages.size() {
			pages = span{start, end}
		}
	}
	return pages
}

// image returns a reader of the executable's file that goes by virtual address.
func (e *executable) image(file io.ReaderAt) io.ReaderAt {
	return e.segments.Image(newBlockCache(file))
}
