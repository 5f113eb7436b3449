package malloc

import (
	"bytes"
	"debug/elf"
	"io"
	"os"
	"sync"

	"golang.org/x/sys/unix"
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
	// The target chose the path, which may be a pipe or a device.
	if info, err := os.Stat(executable); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	file, err := os.OpenFile(executable, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return ""
	}
	defer file.Close()
	program, err := elf.NewFile(file)
	if err != nil {
		return ""
	}
	table := program.Section(".strtab")
	if table == nil {
		return ""
	}
	const overlap = 64 // longer than any of the symbols
	chunk := make([]byte, 256<<10)
	names := io.NewSectionReader(file, int64(table.Offset), int64(min(table.FileSize, maxSymbolNameBytes)))
	for offset := int64(0); ; offset += int64(len(chunk) - overlap) {
		n, err := names.ReadAt(chunk, offset)
		for _, allocator := range builtInAllocators {
			if bytes.Contains(chunk[:n], []byte(allocator.symbol)) {
				return allocator.name
			}
		}
		if err != nil {
			return ""
		}
	}
}
