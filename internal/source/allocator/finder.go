package allocator

import (
	"path"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// maxConstantBytes bounds the search in one file.
	maxConstantBytes = 64 << 20
	// maxZeroedBytes bounds the zeroed variables of a module. The kernel may have joined their mapping
	// to a much larger one.
	maxZeroedBytes = 256 << 20
	// maxLibraryData bounds all the variables of an allocator's own library.
	maxLibraryData = 16 << 20
	// maxKnownFiles keeps a Finder from growing for ever under a build or a test suite.
	maxKnownFiles = 8192
)

// Finder tells which programs and libraries hold a copy of one allocator. It needs no symbols, reads a
// file once, and is safe for concurrent use.
type Finder struct {
	// Library is how the file name of the allocator's own library starts.
	Library string
	// Texts are C strings of which every copy has at least one.
	Texts []string
	// LeastData is what its variables take up. A module with less is not opened.
	LeastData uint64

	mutex sync.Mutex
	files map[moduleKey]bool
}

// moduleKey has more than the inode, whose number a later file may be given.
type moduleKey struct {
	file model.FileID
	path string
	size uint64
}

// Copy is an allocator in one module of a process.
type Copy struct {
	// Data holds the module's variables.
	Data Span
	// IsLibrary is false if the allocator is linked into a program, or into another library.
	IsLibrary bool
}

// Find returns the copies in a process. Only if mayBeLinked is true does it look into files.
func (f *Finder) Find(process target.Process, maps Mappings, mayBeLinked bool) (copies []Copy) {
	var code *model.Mapping
	for i := range maps {
		m := &maps[i]
		if m.Perms&model.PermExec != 0 && m.File.Inode != 0 {
			code = m
		}
		if code == nil || m.File != code.File || m.Perms != model.PermRead|model.PermWrite {
			continue
		}
		data, isLibrary := maps[i:].variables(), strings.HasPrefix(path.Base(m.Path), f.Library)
		if isLibrary {
			data.End = min(data.End, data.Start+maxLibraryData)
		}
		if isLibrary || mayBeLinked && data.Size() >= f.LeastData && f.isIn(process, code) {
			copies = append(copies, Copy{data, isLibrary})
		}
		code = nil
	}
	return copies
}

// variables returns the data of the module whose first writable mapping comes first.
func (maps Mappings) variables() Span {
	data, i := Span{Start: maps[0].Start}, 0
	for ; i < len(maps) && maps[i].File == maps[0].File && maps[i].Perms&model.PermWrite != 0; i++ {
		data.End = maps[i].End()
	}
	if i < len(maps) && maps[i].Start == data.End && maps[i].File.Inode == 0 && maps[i].Perms&model.PermWrite != 0 {
		data.End += min(maps[i].Size, maxZeroedBytes)
	}
	return data
}

// isIn reports whether the file behind a mapping has one of the texts.
func (f *Finder) isIn(process target.Process, code *model.Mapping) bool {
	key := moduleKey{code.File, code.Path, code.Size}
	f.mutex.Lock()
	has, isKnown := f.files[key]
	f.mutex.Unlock()
	if isKnown {
		return has
	}

	file, err := process.OpenMapped(code)
	if err != nil {
		return false // another process may let us open it
	}
	defer file.Close()
	if headers, err := elffile.Glance(file); err == nil {
		// Without their ends, they would be found in memcensus itself.
		var texts []string
		for _, text := range f.Texts {
			texts = append(texts, text+"\x00")
		}
		has = headers.Section(".rodata").Search(maxConstantBytes, texts...) >= 0
	}

	f.mutex.Lock()
	defer f.mutex.Unlock()
	if f.files == nil || len(f.files) >= maxKnownFiles {
		f.files = map[moduleKey]bool{}
	}
	f.files[key] = has
	return has
}
