package symbol

import (
	"debug/elf"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/debuginfo"
	"github.com/memcensus/memcensus/internal/symbol/distro"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// lineBytes is what a line is charged to the memory budget, without its name.
const lineBytes = 64

// sources are the files that describe one binary. They are opened at once, while
// the process and its mounts exist, and indexed at the first address.
type sources struct {
	search  *search
	module  *model.Module
	buildID string
	own     *object // nil if it was not found
	link    debugLink
	// files are own and the debug files. For a binary without a build id they
	// have yet to pass the link's checksum.
	files       []*object
	supplements map[*object]*object

	indexed    bool
	omitsLines bool
	tables     []*symbolTable
	dwarf      *debuginfo.Data // nil if there is none
	names      map[string]string
}

func openSources(module *model.Module, own *object, search *search) *sources {
	s := &sources{
		search:      search,
		module:      module,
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

// request takes the files that cost more to find, and has the servers asked for what is still missing. It does
// not wait for them, and what comes after index is not used: a stack must keep its names.
func (s *sources) request() {
	if s.buildID != "" && !s.complete() {
		s.addUntilComplete(s.search.dirs.find(s.buildID))
		s.addUntilComplete(s.search.inCache(s.buildID))
	}
	missing := s.buildID
	if i := slices.IndexFunc(s.files, func(file *object) bool { return debuginfo.Present(file.File) }); i >= 0 {
		if s.supplementOf(s.files[i]) != nil {
			return
		}
		_, missing = s.files[i].SupplementLink()
	}
	if s.search.servers != nil {
		s.search.servers.Start(missing, path.Base(s.module.Path))
	}
}

// realPath returns the binary's path without a link at its end, which may belong to another package.
func (s *sources) realPath() string {
	target, err := os.Readlink(fmt.Sprint("/proc/self/fd/", s.own.handle.Fd()))
	if dir := path.Dir(s.module.Path); err == nil && strings.HasSuffix(path.Dir(target), dir) {
		return path.Join(dir, path.Base(strings.TrimSuffix(target, deletedMark)))
	}
	return s.module.Path
}

// readPackageNote returns the JSON text in which some distributions name a file's package.
func readPackageNote(file *object) string {
	const headerBytes = 16 // with the owner's name, "FDO"
	return file.Section(".note.package").At(headerBytes).String()
}

// index does the work that is too costly for a binary that no stack passes through.
func (s *sources) index() {
	s.indexed = true
	if s.buildID == "" {
		s.files = slices.DeleteFunc(s.files, func(file *object) bool {
			return file != s.own && !s.link.matches(file, s.search.checksums)
		})
	}
	s.request()
	s.files = slices.DeleteFunc(s.files, (*object).overwritten)
	if isFull := s.indexSymbols(); !isFull && s.own != nil && s.search.system != nil {
		s.module.Distribution, s.module.DebugPackage = s.search.system.Origin(distro.File{
			Path: s.realPath(), BuildID: s.buildID, DebugLink: s.link.name, Note: readPackageNote(s.own),
		})
	}
	for _, file := range s.files {
		if !s.omitsLines && debuginfo.Present(file.File) {
			s.dwarf = debuginfo.New(file.File, s.supplementOf(file))
			return
		}
	}
}

// indexSymbols reports whether it has found a full table.
func (s *sources) indexSymbols() bool {
	// A full table has all the symbols of the others. That of a debug file comes
	// first, as the binary's own may have lost its local ones.
	for _, file := range slices.Backward(s.files) {
		if s.addTable(file.File, elf.SHT_SYMTAB) {
			return true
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
	return false
}

func (s *sources) addTable(file *elffile.File, kind elf.SectionType) bool {
	table := readSymbolTable(file, kind)
	if table != nil {
		s.tables = append(s.tables, table)
	}
	return table != nil
}

func (s *sources) supplementOf(file *object) *elffile.File {
	if _, buildID := file.SupplementLink(); s.supplements[file] == nil {
		places := slices.Concat(s.search.dirs.find(buildID), s.search.inCache(buildID))
		s.supplements[file] = s.search.first(places, buildID)
	}
	if s.supplements[file] == nil {
		return nil
	}
	return s.supplements[file].File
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
