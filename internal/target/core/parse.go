package core

import (
	"bytes"
	"cmp"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// The limits on a core. Each thread has a few notes, and the largest note lists the mapped files.
const (
	maxMappings  = 1 << 20
	maxNotes     = 1 << 20
	maxNoteBytes = 64 << 20
)

// The kinds of note that package elf does not name.
const (
	noteAuxv  = 6
	noteFiles = 0x46494c45
)

var (
	errNotCore = errors.New("it is not the core file of a 64-bit little-endian program")
	errDamaged = errors.New("its headers are damaged; make the core again")
	errCut     = errors.New("it is cut short; raise `ulimit -c`, or make room on the disk, and make the core again")
	errTooMany = fmt.Errorf("it has more than the limit of %d mappings", maxMappings)
)

// readHeaders returns the type and the program headers of an ELF file of some size.
func readHeaders(file io.ReaderAt, size uint64) (elf.Type, []elf.Prog64, error) {
	read := func(offset uint64, into any) bool {
		length := uint64(binary.Size(into))
		return offset <= size && length <= size-offset &&
			binary.Read(io.NewSectionReader(file, int64(offset), int64(length)), binary.LittleEndian, into) == nil
	}
	const ident = elf.ELFMAG + string(rune(elf.ELFCLASS64)) + string(rune(elf.ELFDATA2LSB))
	var header elf.Header64
	if !read(0, &header) || !bytes.HasPrefix(header.Ident[:], []byte(ident)) {
		return 0, nil, errNotCore
	}
	kind, count := elf.Type(header.Type), uint64(header.Phnum)
	const countIsInSection = 0xffff // PN_XNUM
	if count == countIsInSection {
		var first elf.Section64
		if !read(header.Shoff, &first) {
			return kind, nil, errCut
		}
		count = uint64(first.Info)
	}
	if count > maxMappings {
		return kind, nil, errTooMany
	}
	if count*uint64(binary.Size(elf.Prog64{})) > size {
		return kind, nil, errCut
	}
	segments := make([]elf.Prog64, count)
	if !read(header.Phoff, segments) {
		return kind, nil, errCut
	}
	return kind, segments, nil
}

// parse fills in what the core says outright.
func (p *Process) parse(size uint64) error {
	kind, segments, err := readHeaders(p.file, size)
	if kind != elf.ET_CORE {
		return errNotCore
	} else if err != nil {
		return err
	}
	var notes *elf.Prog64
	for i, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case s.Filesz > 0 && (s.Off > size || s.Filesz > size-s.Off):
			return errCut
		case kind == elf.PT_NOTE && notes == nil:
			notes = &segments[i]
		case kind == elf.PT_LOAD:
			p.maps = append(p.maps, model.Mapping{
				Start: s.Vaddr, Size: s.Memsz, Perms: permsOf(s), RSS: int64(min(s.Filesz, s.Memsz)),
			})
			p.offsets[s.Vaddr] = s.Off
		}
	}
	if notes == nil {
		return errDamaged
	}
	if err := p.readNotes(notes.Off, notes.Off+notes.Filesz); err != nil {
		return err
	}

	slices.SortFunc(p.maps, func(a, b model.Mapping) int { return cmp.Compare(a.Start, b.Start) })
	var end uint64
	for i := range p.maps {
		m := &p.maps[i]
		if m.Start < end || m.End() <= m.Start || (m.Start|m.Size|uint64(m.RSS))%target.PageSize != 0 {
			return errDamaged
		}
		end = m.End()
	}
	return nil
}

// permsOf relies on model.Perms having the bits of ELF's flags.
func permsOf(s elf.Prog64) model.Perms {
	return model.Perms(s.Flags) & (model.PermRead | model.PermWrite | model.PermExec)
}

func (p *Process) readNotes(offset, end uint64) error {
	const headerBytes, alignment = 12, 4
	padded := func(size uint64) uint64 { return (size + alignment - 1) &^ (alignment - 1) }
	readers := map[elf.NType]func([]byte) error{
		elf.NT_PRPSINFO: p.readIdentity,
		noteFiles:       p.readFiles,
		noteAuxv:        p.readAuxv,
	}
	header := make([]byte, headerBytes)
	for count := 0; offset+headerBytes <= end; count++ {
		if err := readFull(p.file, header, offset); err != nil {
			return err
		}
		field := func(i int) uint64 { return uint64(binary.LittleEndian.Uint32(header[4*i:])) }
		start, size, kind := offset+headerBytes+padded(field(0)), field(1), elf.NType(field(2))
		offset = start + padded(size)
		read := readers[kind]
		switch {
		case start+size > end:
			return errDamaged
		case count == maxNotes:
			return fmt.Errorf("it has more than the limit of %d notes", maxNotes)
		case kind == elf.NT_PRSTATUS:
			p.ThreadCount++
		case read != nil && size > maxNoteBytes:
			return fmt.Errorf("a note is over the limit of %d MiB", maxNoteBytes>>20)
		case read != nil:
			delete(readers, kind) // each comes once
			note := make([]byte, size)
			if err := cmp.Or(readFull(p.file, note, start), read(note)); err != nil {
				return err
			}
		}
	}
	return nil
}

// readAuxv keeps the auxiliary vector. It refuses another size of page, since sources go by ours.
func (p *Process) readAuxv(note []byte) error {
	p.auxv = note
	if pageSize := procfs.AuxValue(note, procfs.AuxPageSize); pageSize != 0 && pageSize != target.PageSize {
		return fmt.Errorf("its pages have %d bytes, and this machine's %d; read it on a machine like its own",
			pageSize, target.PageSize)
	}
	return nil
}

// readIdentity reads the kernel's elf_prpsinfo, which has only the start of the command line.
func (p *Process) readIdentity(note []byte) error {
	var info struct {
		_               [24]byte
		PID, PPID, _, _ int32
		Name            [16]byte
		Command         [80]byte
	}
	if _, err := binary.Decode(note, binary.LittleEndian, &info); err != nil {
		return errDamaged
	}
	name, _, _ := strings.Cut(string(info.Name[:]), "\x00")
	command, _, _ := strings.Cut(string(info.Command[:]), "\x00")
	p.info = model.ProcessInfo{
		Image: model.Image{PID: int(info.PID)}, PPID: int(info.PPID), Name: name, Args: strings.Fields(command),
	}
	return nil
}

// readFiles gives the mappings their files. It adds those that have no segment, as gcore leaves out
// code. The note has a count, a unit of offsets, the ranges with their offsets, and then the paths.
func (p *Process) readFiles(note []byte) error {
	const wordSize, headerWords, entryWords = 8, 2, 3
	word := func(i uint64) uint64 { return binary.LittleEndian.Uint64(note[wordSize*i:]) }
	words := uint64(len(note) / wordSize)
	if words < headerWords || word(0) > (words-headerWords)/entryWords {
		return errDamaged
	}
	count, unit := word(0), word(1)
	if count > maxMappings {
		return errTooMany
	}
	byStart, numbers := map[uint64]int{}, map[string]uint64{}
	for i := range p.maps {
		byStart[p.maps[i].Start] = i
	}
	paths := string(note[wordSize*(headerWords+entryWords*count):])
	for i := range count {
		entry := headerWords + entryWords*i
		start, end := word(entry), word(entry+1)
		at, hasSegment := byStart[start]
		if !hasSegment {
			at = len(p.maps)
			p.maps = append(p.maps, model.Mapping{Start: start, Size: end - start, Perms: model.PermRead})
		}
		m := &p.maps[at]
		m.Path, paths, _ = strings.Cut(paths, "\x00")
		// A number for each path stands in for the inode.
		numbers[m.Path] = cmp.Or(numbers[m.Path], i+1)
		m.Offset, m.File.Inode = word(entry+2)*unit, numbers[m.Path]
	}
	return nil
}
