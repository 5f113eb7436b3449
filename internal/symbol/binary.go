package symbol

import (
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
)

const maxSearchedBytes = 64 << 20

// Binary is one program or library. It is safe for concurrent use.
type Binary struct {
	module *model.Module

	mu      sync.Mutex
	sources *sources // nil once closed
	frames  map[uint64]*model.Frame
	found   map[string]int // Find's answers
}

func newBinary(module model.Module, file *object, search *search) *Binary {
	binary := &Binary{module: &module, frames: map[uint64]*model.Frame{}, found: map[string]int{}}
	if search != nil {
		binary.sources = openSources(binary.module, file, search)
	}
	return binary
}

// Module returns the binary's path and build id, as the same pointer every time. The first
// call of Frame adds its package.
func (b *Binary) Module() *model.Module { return b.module }

// Frame returns the frame at a virtual address of the ELF file, which should lie
// inside the call instruction. An address always gives the same pointer. The
// frame has no lines if no function covers the address.
func (b *Binary) Frame(address uint64) *model.Frame {
	b.mu.Lock()
	defer b.mu.Unlock()
	frame := b.frames[address]
	if frame == nil {
		frame = &model.Frame{Module: b.module, Address: address}
		if b.sources != nil {
			frame.Lines = b.sources.lines(address)
		}
		b.frames[address] = frame
	}
	return frame
}

// OmitLines has Frame name functions by their symbols alone, which spares reading the debug information.
func (b *Binary) OmitLines() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sources != nil {
		b.sources.omitsLines = true
	}
}

// request has the servers asked for the files that the binary lacks.
func (b *Binary) request() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sources != nil && !b.sources.indexed {
		b.sources.request()
	}
}

// AddressOf turns an offset in the file into the virtual address that Frame
// takes. It fails if the binary's own file was not found.
func (b *Binary) AddressOf(fileOffset uint64) (address uint64, ok bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sources == nil || b.sources.own == nil {
		return 0, false
	}
	return b.sources.own.AddressOf(fileOffset)
}

// Find returns the index of a text that occurs in a section of the binary's own file, or -1.
func (b *Binary) Find(section string, texts ...string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sources == nil || b.sources.own == nil {
		return -1
	}
	key := section + strings.Join(texts, "\x00")
	if _, known := b.found[key]; !known {
		b.found[key] = b.sources.own.Section(section).Search(maxSearchedBytes, texts...)
	}
	return b.found[key]
}

func (b *Binary) close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.sources == nil {
		return nil
	}
	search := b.sources.search
	b.sources = nil
	return search.close()
}
