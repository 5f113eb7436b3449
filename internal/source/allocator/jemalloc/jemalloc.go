// Package jemalloc walks the heap of jemalloc 5.
//
// It needs no symbols. jemalloc divides its memory into extents, which are runs of pages, and has a radix
// tree from each page to the record of its extent. The tree is found in a module's variables by its shape.
// The walk reads the tree and the records, and never the program's blocks.
package jemalloc

import (
	"debug/elf"
	"path"
	"sort"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/allocator"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	name = "jemalloc"
	// A module with jemalloc has the root of the tree among its variables, and a thread's cache among
	// those of each thread. These are their least sizes.
	leastZeroedVariables = 256 << 10
	leastThreadVariables = 1536
	// mostLibraryVariables bounds those of jemalloc's own library, whose mapping the kernel may join to the heap.
	mostLibraryVariables = 3 << 20
	// maxKnownFiles keeps the cache from growing for ever under a build or a test suite.
	maxKnownFiles = 4096
	// A walk costs at most one part in costDivisor of one that reads every block's header.
	costDivisor = 3
)

var errUnknown = allocator.UnknownVersion{Allocator: name}

// Allocator is jemalloc. It remembers which files may contain it.
type Allocator struct {
	mutex sync.Mutex
	files map[fileKey]span
}

// fileKey identifies a module's file. The path guards against the reuse of an inode.
type fileKey struct {
	model.FileID
	path, buildID string
}

type span = allocator.Span

// Name implements allocator.Allocator.
func (*Allocator) Name() string { return name }

// Open implements allocator.Allocator.
func (a *Allocator) Open(process target.Process) allocator.Walker {
	return &walker{Allocator: a, process: process}
}

// variablesOf returns where a module has the variables that start as zeros, counted from its first mapping.
// They are empty if it cannot contain jemalloc.
func (a *Allocator) variablesOf(process target.Process, first *model.Mapping) (variables span) {
	key := fileKey{first.File, first.Path, first.BuildID}
	a.mutex.Lock()
	variables, isKnown := a.files[key]
	a.mutex.Unlock()
	if isKnown {
		return variables
	}
	module, err := target.OpenModule(process, first)
	if err != nil {
		return span{}
	}
	defer module.Close()
	hasThreadCache := false
	for _, s := range module.ELF.Segments() {
		hasThreadCache = hasThreadCache || s.Kind == elf.PT_TLS && s.FileSize >= leastThreadVariables
		if s.Kind == elf.PT_LOAD && s.MemorySize >= s.FileSize+max(leastZeroedVariables, variables.Size()) {
			start := module.Bias + s.Address - first.Start
			variables = span{Start: start + s.FileSize, End: start + s.MemorySize}
		}
	}
	if !hasThreadCache || module.ELF.WordSize != allocator.WordSize {
		variables = span{}
	}

	a.mutex.Lock()
	defer a.mutex.Unlock()
	if a.files == nil || len(a.files) >= maxKnownFiles {
		a.files = map[fileKey]span{}
	}
	a.files[key] = variables
	return variables
}

// walker reads the heaps of one process. Each module that has jemalloc linked in has a heap of its own.
type walker struct {
	*Allocator
	process target.Process
	// seen has every module that was examined, by its address, and nil for those without jemalloc.
	seen    map[moduleKey]*heap
	present []*heap
	redis   *redis // nil until advice is first given
}

type moduleKey struct {
	model.FileID
	start uint64
}

// heap is what is known of one copy of jemalloc.
type heap struct {
	first     model.Mapping // of its module
	variables span
	// isCertain is true for jemalloc's own library. Other modules only look as if they contained it.
	isCertain bool
	// isDormant is true if the last walk found nothing.
	isDormant bool
	// location is nil until the tree has been found. It never moves.
	location *location
	// optionsVariable is the environment variable with its options, or empty until that has been looked up.
	optionsVariable string
}

// Detect implements allocator.Walker. It opens only files whose mappings are followed by enough anonymous memory.
func (w *walker) Detect(maps allocator.Mappings) (bytes int64, isPresent bool) {
	w.present = w.present[:0]
	for file, first := range target.Modules(maps) {
		isCertain := strings.HasPrefix(path.Base(file), "libjemalloc.")
		mapped := mappedVariables(maps, first)
		if !isCertain && mapped.Size() == 0 {
			continue
		}
		if h := w.heapOf(first, mapped, isCertain); h != nil {
			w.present = append(w.present, h)
			if !h.isDormant {
				bytes = maps.Unclaimed() / costDivisor
			}
		}
	}
	return bytes, len(w.present) > 0
}

func (w *walker) heapOf(first *model.Mapping, mapped span, isCertain bool) *heap {
	key := moduleKey{first.File, first.Start}
	h, isSeen := w.seen[key]
	if isSeen {
		return h
	}
	if isCertain { // its file is not needed, and an upgrade may have removed it
		mapped.End = min(mapped.End, mapped.Start+mostLibraryVariables)
		h = &heap{first: *first, variables: mapped, isCertain: true}
	} else if v := w.variablesOf(w.process, first); v.Size() > 0 {
		start := allocator.AlignUp(first.Start+v.Start, wordSize)
		h = &heap{first: *first, variables: span{Start: start, End: first.Start + v.End}}
	}
	if w.seen == nil || len(w.seen) >= maxKnownFiles {
		w.seen = map[moduleKey]*heap{}
	}
	w.seen[key] = h
	return h
}

// mappedVariables returns a module's last mapping and the anonymous one that it runs on into, if that is large.
func mappedVariables(maps allocator.Mappings, first *model.Mapping) span {
	i := sort.Search(len(maps), func(i int) bool { return maps[i].Start >= first.Start })
	for ; i+1 < len(maps) && (maps[i].File == first.File || maps[i].File.Inode == 0); i++ {
		m, next := &maps[i], &maps[i+1]
		if m.File == first.File && m.Perms&model.PermWrite != 0 &&
			next.File.Inode == 0 && next.Start == m.End() && next.Size >= leastZeroedVariables {
			return span{Start: m.Start, End: next.End()}
		}
	}
	return span{}
}
