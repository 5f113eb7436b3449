package symbol

import (
	"debug/elf"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/debuginfo"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// lineBytes is what a line is charged to the memory budget, without its name.
const lineBytes = 64

// sources are the files that describe one binary. They are opened at once, while
// the process and its mounts exist, and indexed at the first address.
type sources struct {
	search  *search
	buildID string
	own     *object // nil if it was not found
	link    debugLink
	// files are own and the debug files. For a binary without a build id they
	// have yet to pass the link's checksum.
	files       []*object
	supplements map[*object]*object

	indexed bool
	tables  []*symbolTable
	dwarf   *debuginfo.Data // nil if there is none
	names   map[string]string
}

func openSources(module model.Module, own *object, search *search) *sources {
	s := &sources{
		search:      search,
		buildID:     module.BuildID,
		own:         own,
		link:        readDebugLink(own),
		supplements: map[*object]*object{},
		names:       map[string]string{},
	}
	if own != nil {
		s.add(own, module.Path)
	}
	s.addUntilComplete(search.byBuildID(s.buildID))
	s.addUntilComplete(search.byDebugLink(s.link, module.Path))
	return s
}

// add takes a file, together with the dwz file that it names relative to its home.
func (s *sources) add(file *object, home string) {
	s.files = append(s.files, file)
	s.supplements[file] = s.search.supplement(file, path.Dir(home))
}

// complete reports whether more files could add nothing.
func (s *sources) complete() bool {
	return slices.ContainsFunc(s.files, func(file *object) bool {
		return debuginfo.Present(file.File) && (file == s.own || s.buildID != "")
	})
}

func (s *sources) addUntilComplete(places []place) {
	for _, at := range places {
		if s.complete() {
			return
		}
		if file := s.search.open(at, s.buildID); file != nil && !s.has(file) {
			s.add(file, at.path)
		}
	}
}

func (s *sources) has(file *object) bool {
	return slices.ContainsFunc(s.files, func(known *object) bool { return known.identity == file.identity })
}

// index does the work that is too costly for a binary that no stack passes through.
func (s *sources) index() {
	s.indexed = true
	if s.buildID == "" {
		s.files = slices.DeleteFunc(s.files, func(file *object) bool {
			return file != s.own && !s.link.matches(file, s.search.checksums)
		})
	} else if !s.complete() {
		s.addUntilComplete(s.search.dirs.find(s.buildID))
	}
	s.files = slices.DeleteFunc(s.files, (*object).overwritten)
	s.indexSymbols()
	for _, file := range s.files {
		if debuginfo.Present(file.File) {
			s.dwarf = debuginfo.New(file.File, s.supplementOf(file))
			return
		}
	}
}

func (s *sources) indexSymbols() {
	// A full table has all the symbols of the others. That of a debug file comes
	// first, as the binary's own may have lost its local ones.
	for _, file := range slices.Backward(s.files) {
		if s.addTable(file.File, elf.SHT_SYMTAB) {
			return
		}
	}
	for _, file := range s.files {
		if s.addTable(file.File, elf.SHT_DYNSYM) {
			break
		}
	}
	if slices.Contains(s.files, s.own) {
		if mini := readMiniDebugInfo(s.own.File); mini != nil {
			s.addTable(mini, elf.SHT_SYMTAB)
		}
	}
}

func (s *sources) addTable(file *elffile.File, kind elf.SectionType) bool {
	table := readSymbolTable(file, kind)
	if table != nil {
		s.tables = append(s.tables, table)
	}
	return table != nil
}

func (s *sources) supplementOf(file *object) *elffile.File {
	supplement := s.supplements[file]
	if _, buildID := readSupplementLink(file); supplement == nil {
		supplement = s.search.first(s.search.dirs.find(buildID), buildID)
	}
	if supplement == nil {
		return nil
	}
	return supplement.File
}

// lines returns the functions at address, or nil.
func (s *sources) lines(address uint64) []model.Line {
	if !s.indexed {
		s.index()
	}
	if slices.ContainsFunc(s.files, (*object).overwritten) {
		return nil
	}
	var lines []model.Line
	if s.dwarf != nil {
		lines = s.dwarf.Lookup(address)
	}
	// The symbol is the better name for the outermost function: it is always
	// qualified, and it is the public alias.
	if symbol := s.symbolAt(address); symbol != "" {
		if lines == nil {
			lines = make([]model.Line, 1)
		}
		lines[0].Function = symbol
	}
	if lines == nil || lines[0].Function == "" || !s.search.memory.Spend(int64(len(lines))*lineBytes) {
		return nil
	}
	for i := range lines {
		lines[i].Function = s.readable(lines[i].Function)
		lines[i].File = strings.ToValidUTF8(lines[i].File, "\uFFFD")
	}
	return lines
}

func (s *sources) symbolAt(address uint64) string {
	for _, table := range s.tables {
		if name := table.lookup(address); name != "" {
			return name
		}
	}
	return ""
}

func (s *sources) readable(symbol string) string {
	name, known := s.names[symbol]
	if !known {
		name = ReadableName(symbol)
		if !s.search.memory.Spend(int64(lineBytes + len(symbol) + len(name))) {
			return ""
		}
		s.names[symbol] = name
	}
	return name
}
