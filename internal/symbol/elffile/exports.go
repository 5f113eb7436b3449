package elffile

import (
	"bytes"
	"debug/elf"
	"io"
	"iter"
)

// These limits are several times what Node has.
const (
	maxDynamicSymbols   = 1 << 19
	maxDynamicNameBytes = 32 << 20
	maxExportNameBytes  = 1 << 10
)

// export is a symbol that a file defines for others.
type export struct {
	kind    elf.SymType
	address uint64
}

// exports yields the exported symbols whose names have a prefix, each with the rest of its name.
// It reads only 64-bit files.
func (f *File) exports(prefix string) iter.Seq2[[]byte, export] {
	const wordSize = 8
	return func(yield func([]byte, export) bool) {
		section := f.SectionOfType(elf.SHT_DYNSYM)
		if f.WordSize != wordSize {
			return
		}
		// The symbols point into the names in no order, so those are read in one piece.
		names := make([]byte, min(section.Linked().Size(), maxDynamicNameBytes))
		length, _ := io.ReadFull(section.Linked().Reader(), names)
		entries := section.At(0)
		for range min(section.Size()/elf.Sym64Size, maxDynamicSymbols) {
			nameAt, kind, _, home := entries.Uint(4), elf.ST_TYPE(entries.Byte()), entries.Byte(), entries.Uint(2)
			address, _ := entries.Word(), entries.Word()
			rest, matches := bytes.CutPrefix(names[min(nameAt, uint64(length)):length], []byte(prefix))
			if !matches || elf.SectionIndex(home) == elf.SHN_UNDEF {
				continue
			}
			rest, _, isWhole := bytes.Cut(rest[:min(len(rest), maxExportNameBytes)], []byte{0})
			if isWhole && !yield(rest, export{kind, address}) {
				return
			}
		}
	}
}

// Lookup returns the virtual address of an exported symbol.
func (f *File) Lookup(name string) (address uint64, ok bool) {
	for rest, symbol := range f.exports(name) {
		if len(rest) == 0 {
			return symbol.address, true
		}
	}
	return 0, false
}

// Variables returns the virtual addresses of the exported variables whose names have a prefix, by
// the rest of their names.
func (f *File) Variables(prefix string) map[string]uint64 {
	found := map[string]uint64{}
	for rest, symbol := range f.exports(prefix) {
		if symbol.kind == elf.STT_OBJECT {
			found[string(rest)] = symbol.address
		}
	}
	return found
}
