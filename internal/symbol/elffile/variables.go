package elffile

import (
	"debug/elf"
	"strings"
)

// maxDynamicSymbols is several times what Node has.
const maxDynamicSymbols = 1 << 19

// Variables returns the addresses of the exported variables whose names have a prefix,
// by what follows it. It reads only 64-bit files.
func (f *File) Variables(prefix string) map[string]uint64 {
	const wordSize, otherAndSection = 8, 3
	found := map[string]uint64{}
	if f.WordSize != wordSize {
		return found
	}
	section := f.SectionOfType(elf.SHT_DYNSYM)
	entries, names := section.At(0), section.Linked().At(0)
	for range min(section.Size()/elf.Sym64Size, maxDynamicSymbols) {
		nameAt, kind := entries.Uint(4), elf.ST_TYPE(entries.Byte())
		entries.Skip(otherAndSection)
		address := entries.Word()
		entries.Skip(wordSize)
		if kind == elf.STT_OBJECT {
			names.MoveTo(nameAt)
			if name, ok := strings.CutPrefix(names.String(), prefix); ok {
				found[name] = address
			}
		}
	}
	return found
}
