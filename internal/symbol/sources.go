package symbol

import (
	"debug/elf"

	"github.com/memcensus/memcensus/internal/model"
)

// sources are the files that describe one binary.
type sources struct {
	search *search
	own    *object // nil if it was not found
	table  *symbolTable
}

func openSources(_ model.Module, own *object, search *search) *sources {
	return &sources{search: search, own: own}
}

func (s *sources) lines(address uint64) []model.Line {
	for _, kind := range []elf.SectionType{elf.SHT_SYMTAB, elf.SHT_DYNSYM} {
		if s.table == nil && s.own != nil {
			s.table = readSymbolTable(s.own.File, kind)
		}
	}
	if s.table != nil {
		if name := s.table.lookup(address); name != "" {
			return []model.Line{{Function: readableName(name)}}
		}
	}
	return nil
}
