package wellknown

// Allocator is one that may take the place of glibc's malloc, with the signs by which it is known.
type Allocator struct {
	Name string
	// Library, unless empty, is part of the path of its shared library.
	Library string
	// Internal, unless empty, is a function that a program has only if the allocator is linked into it.
	Internal string
}

// Allocators lists those that are recognized.
var Allocators = []Allocator{
	{"jemalloc", "/libjemalloc", "je_arena_boot"},
	{"mimalloc", "/libmimalloc", "_mi_malloc_generic"},
	{"tcmalloc", "/libtcmalloc", "TCMalloc_SystemAlloc"},
	{"snmalloc", "", "sn_rust_alloc"},
	{"musl", "/ld-musl-", ""},
	{"musl", "-linux-musl/libc.so", ""},
	{"Firefox's mozjemalloc, which --browser divides", "/libxul.so", ""},
}
