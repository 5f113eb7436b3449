package malloc

import "github.com/memcensus/memcensus/internal/symbol"

// builtInAllocators lists functions that only an allocator linked into the
// program has. They are its internals, so calling a shared one does not count.
var builtInAllocators = []struct{ name, symbol string }{
	{"jemalloc", "je_arena_boot"},
	{"mimalloc", "_mi_malloc_generic"},
	{"tcmalloc", "TCMalloc_SystemAlloc"},
	{"snmalloc", "sn_rust_alloc"},
}

// builtInAllocator looks for an allocator that a program calls under a name other
// than malloc, as a Rust program with a global allocator does.
func builtInAllocator(program *symbol.Binary) string {
	if program == nil {
		return ""
	}
	symbols := make([]string, len(builtInAllocators))
	for i, allocator := range builtInAllocators {
		symbols[i] = allocator.symbol
	}
	if i := program.FindName(symbols...); i >= 0 {
		return builtInAllocators[i].name
	}
	return ""
}
