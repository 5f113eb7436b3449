package wellknown

// Allocator is one that may take the place of glibc's malloc, with the sign by which it is known.
type Allocator struct {
	Name string
	// Library is part of the path of its shared library.
	Library string
}

// Allocators lists those that are recognized.
var Allocators = []Allocator{
	{"jemalloc", "/libjemalloc"},
	{"mimalloc", "/libmimalloc"},
	{"tcmalloc", "/libtcmalloc"},
	{"musl", "/ld-musl-"},
	{"musl", "-linux-musl/libc.so"},
	{"Firefox's mozjemalloc, which --browser divides", "/libxul.so"},
}
