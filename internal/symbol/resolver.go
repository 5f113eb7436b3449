// Package symbol turns addresses in ELF files into functions and lines, without
// outside programs. Nothing is indexed until an address asks for it.
//
// The files may be hostile. Whatever is missing, damaged or over a limit costs
// only names: the frame then has no lines.
package symbol

import (
	"errors"
	"slices"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/debuginfod"
	"github.com/memcensus/memcensus/internal/symbol/distro"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

const (
	maxMemoryBytes       = 2 << 30
	maxBinaryMemoryBytes = 1 << 30
	maxOpenBinaries      = 4096
	// maxChecksumBytes is for all debug files together: one of holes costs its owner nothing.
	maxChecksumBytes = 16 << 30
)

// Resolver opens binaries and remembers what it learns of them. It is safe for
// concurrent use.
type Resolver struct {
	debugDirs *debugDirs
	servers   *debuginfod.Client // nil if there are none
	systems   distro.Systems
	memory    *elffile.Budget
	checksums *elffile.Budget
	filler    filler

	mu      sync.Mutex
	byFile  map[identity]*Binary
	byBuild map[model.Module]*Binary // spares the search when the build id is known
	absent  map[model.Module]*Binary // those whose file was not found
	closed  bool
}

// NewResolver returns a resolver that looks for debug files in dirs, and
// in the system's places.
func NewResolver(dirs []string) *Resolver {
	return &Resolver{
		debugDirs: &debugDirs{paths: slices.Clone(dirs)},
		memory:    elffile.NewBudget(maxMemoryBytes),
		checksums: elffile.NewBudget(maxChecksumBytes),
		byFile:    map[identity]*Binary{},
		byBuild:   map[model.Module]*Binary{},
		absent:    map[model.Module]*Binary{},
	}
}

// WithServers has a new resolver use a client's cache, and start downloads for the binaries that stacks pass
// through. The client may be nil.
func (r *Resolver) WithServers(client *debuginfod.Client) *Resolver {
	r.servers = client
	return r
}

// Close releases all files. Frames that were handed out stay valid; new ones
// have no lines.
func (r *Resolver) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.closed = true
	errs := []error{r.systems.Close()}
	for _, binary := range r.byFile {
		errs = append(errs, binary.close())
	}
	for _, binary := range r.absent {
		errs = append(errs, binary.close())
	}
	return errors.Join(errs...)
}

// Open returns the binary at a location, and never nil. It opens the file and
// its debug files at once, so that they may be deleted afterwards, but reads
// only their headers. All processes that load one file get one Binary.
func (r *Resolver) Open(location Location) *Binary {
	r.mu.Lock()
	defer r.mu.Unlock()
	module := model.Module{Path: location.cleanPath(), BuildID: location.BuildID}
	if binary := r.byBuild[module]; binary != nil {
		return binary
	}
	if r.closed || len(r.byFile) >= maxOpenBinaries {
		return r.withoutFile(module, nil)
	}
	search := &search{
		root: location.root(), user: location.User, dirs: r.debugDirs, servers: r.servers,
		memory: r.memory.Part(maxBinaryMemoryBytes), checksums: r.checksums,
	}
	file := search.first(location.places(), location.BuildID)
	// A process that has ended meanwhile took its root along, and is now like any that had ended before.
	if file == nil && search.root != "" && location.root() == "" {
		file = search.first(location.places(), location.BuildID)
	}
	if file == nil {
		return r.withoutFile(module, search)
	}
	binary := r.byFile[file.identity]
	if binary == nil {
		search.system = r.systems.At(search.root)
		binary = newBinary(model.Module{Path: module.Path, BuildID: file.BuildID}, file, search)
		r.byFile[file.identity] = binary
	} else {
		_ = search.close() // nothing was written
	}
	if module.BuildID != "" {
		r.byBuild[module] = binary
	}
	return binary
}

// withoutFile returns the binary for a module whose own file is out of reach.
// The search may still find a debug file by the build id.
func (r *Resolver) withoutFile(module model.Module, search *search) *Binary {
	if r.absent[module] == nil {
		r.absent[module] = newBinary(module, nil, search)
	}
	return r.absent[module]
}
