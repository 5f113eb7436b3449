package symbol

import (
	"cmp"
	"debug/elf"
	"strings"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/symbol/span"
)

const (
	indexedSymbolBytes = 64
	maxAliases         = 64
	maxSymbols         = 16 << 20
	maxPresized        = 256 << 10
)

// symbolTable indexes the functions of a symtab or dynsym section. Their names
// stay in the file until they are asked for.
type symbolTable struct {
	functions span.Index[function]
	names     *elffile.Section
}

type function struct {
	nameOffset uint32
	local      bool
}

// readSymbolTable returns nil if the file has no table of that kind.
func readSymbolTable(file *elffile.File, kind elf.SectionType) *symbolTable {
	section := file.SectionOfType(kind)
	count := section.Size() / uint64(8+2*file.WordSize)
	if count == 0 || count > maxSymbols {
		return nil
	}
	table := &symbolTable{names: section.Linked()}
	table.functions.Grow(int(min(count, maxPresized)))
	for entry := section.At(0); entry.More(); {
		var start, size uint64
		nameOffset := uint32(entry.Uint(4))
		if file.WordSize == 4 {
			start, size = entry.Word(), entry.Word()
		}
		info, _, home := entry.Byte(), entry.Byte(), elf.SectionIndex(entry.Uint(2))
		if file.WordSize == 8 {
			start, size = entry.Word(), entry.Word()
		}
		if file.Machine == elf.EM_ARM {
			start &^= 1 // marks Thumb code
		}
		isCode := elf.ST_TYPE(info) == elf.STT_FUNC || elf.ST_TYPE(info) == elf.STT_GNU_IFUNC
		if isCode && home != elf.SHN_UNDEF && size > 0 && file.Memory.Spend(indexedSymbolBytes) {
			table.functions.Add(start, start+size, function{nameOffset, elf.ST_BIND(info) == elf.STB_LOCAL})
		}
	}
	return table
}

// lookup returns the mangled name of the function that holds address, or "".
func (t *symbolTable) lookup(address uint64) string {
	var best alias
	var innermost uint64
	seen := 0
	for start, f := range t.functions.Containing(address) {
		seen++
		if seen > maxAliases || start < innermost {
			break
		}
		innermost = start
		name, _, _ := strings.Cut(t.names.At(uint64(f.nameOffset)).String(), "@")
		if next := (alias{name, f.local}); name != "" && (best.name == "" || next.morePublicThan(best)) {
			best = next
		}
	}
	return best.name
}

// alias is one of the names of a function.
type alias struct {
	name  string
	local bool
}

// morePublicThan prefers the name that a programmer would have written: strdup
// to __strdup and __GI___strdup, and fopen to fopen64.
func (a alias) morePublicThan(b alias) bool {
	if a.local != b.local {
		return b.local
	}
	underscores := func(name string) int { return len(name) - len(strings.TrimLeft(name, "_")) }
	return cmp.Or(
		cmp.Compare(underscores(a.name), underscores(b.name)),
		cmp.Compare(len(a.name), len(b.name)),
		cmp.Compare(a.name, b.name),
	) < 0
}
