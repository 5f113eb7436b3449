package malloc

import (
	"sync"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// builtInAllocators lists functions that only an allocator linked into the
// program has. They are its internals, so calling a shared one does not count.
var builtInAllocators = []struct{ name, symbol string }{
	{"jemalloc", "je_arena_boot"},
	{"mimalloc", "_mi_malloc_generic"},
	{"tcmalloc", "TCMalloc_SystemAlloc"},
	{"snmalloc", "sn_rust_alloc"},
}

const maxSymbolNameBytes = 64 << 20

// allocatorFinder looks for an allocator that a program calls under a name other
// than malloc, as a Rust program with a global allocator does.
type allocatorFinder struct {
	found sync.Map // from path to the allocator's name, or ""
}

func (f *allocatorFinder) builtInto(executable string) string {
	if executable == "" {
		return ""
	}
	name, known := f.found.Load(executable)
	if !known {
		name = findAllocator(executable)
		f.found.Store(executable, name)
	}
	return name.(string)
}

func findAllocator(executable string) string {
	file, err := untrusted.Open("", executable)
	if err != nil {
		return ""
	}
	defer file.Close()
	program, err := elffile.Glance(file)
	if err != nil {
		return ""
	}
	symbols := make([]string, len(builtInAllocators))
	for i, allocator := range builtInAllocators {
		symbols[i] = allocator.symbol
	}
	if i := program.Section(".strtab").Search(maxSymbolNameBytes, symbols...); i >= 0 {
		return builtInAllocators[i].name
	}
	return ""
}
