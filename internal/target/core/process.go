// Package core reads a process out of an ELF core file, as the kernel or gdb's gcore writes one for
// a 64-bit little-endian Linux program. It implements target.Process.
//
// A core does not say which pages were in memory. Those that it holds count as resident and
// private, and all others as absent. Nothing in it is trusted.
package core

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// Process is the target.Process in a core file.
type Process struct {
	// ThreadCount is the number of threads that it had.
	ThreadCount int

	file io.ReaderAt
	root string
	key  target.FileKey
	info model.ProcessInfo
	auxv []byte
	// maps has as its RSS the bytes that the core holds of each mapping, which are the first ones.
	maps []model.Mapping
	// offsets says where those lie in the core, by the mapping's start.
	offsets map[uint64]uint64
	// heads has the start of the mapping whose first page is that of a file, by the file's path.
	heads map[string]uint64
}

// coreCount numbers the keys of the cores' executables. No file has those keys, so what a source
// learns from one core never reaches another process through a target.Cache.
var coreCount atomic.Uint64

// Read reads the headers of a core file of some size, which must stay open while the process is in
// use. The process's files are looked for below root, which is "/" on the machine where it ran.
func Read(file io.ReaderAt, size int64, root string) (*Process, error) {
	p := &Process{file: file, root: root, offsets: map[uint64]uint64{}, heads: map[string]uint64{}}
	p.key.Inode = coreCount.Add(1)
	if err := p.parse(uint64(size)); err != nil {
		return nil, err
	}
	p.completeMappings()
	return p, nil
}

// Info implements target.Process.
func (p *Process) Info() model.ProcessInfo { return p.info }

// Mappings implements target.Process.
func (p *Process) Mappings() ([]model.Mapping, error) { return slices.Clone(p.maps), nil }

// Open implements target.Process.
func (p *Process) Open(path string) (*os.File, error) { return untrusted.Open(p.root, path) }

// OpenMapped implements target.Process. A core names no inodes, so a file counts as the mapped one
// if its first page is the one in the core. That of a program or library holds its build id.
func (p *Process) OpenMapped(mapping *model.Mapping) (*os.File, error) {
	path := strings.TrimSuffix(mapping.Path, target.DeletedSuffix)
	want := p.firstPage(mapping.Path)
	if want == nil {
		return nil, fmt.Errorf("open %s: the core has nothing by which to recognize it", path)
	}
	file, err := p.Open(path)
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	got := make([]byte, len(want))
	_, _ = file.ReadAt(got, 0) // a shorter file is mapped with zeros after it
	if !bytes.Equal(got, want) {
		_ = file.Close()
		return nil, fmt.Errorf("open %s: it is not the file that the process had", path)
	}
	return file, nil
}

// firstPage returns the core's copy of the first page of a file, or nil.
func (p *Process) firstPage(path string) []byte {
	start, isHeld := p.heads[path]
	page := make([]byte, target.PageSize)
	if !isHeld || readFull(p.file, page, p.offsets[start]) != nil {
		return nil
	}
	return page
}

// program returns the mapping with the executable's entry point.
func (p *Process) program() (*model.Mapping, error) {
	m := target.MappingAt(p.maps, procfs.AuxValue(p.auxv, procfs.AuxEntry))
	if m == nil || m.File.Inode == 0 {
		return nil, errors.New("the core does not name its executable")
	}
	return m, nil
}

// Executable implements target.Process.
func (p *Process) Executable() (target.Executable, error) {
	m, err := p.program()
	if err != nil {
		return target.Executable{}, err
	}
	path := strings.TrimSuffix(m.Path, target.DeletedSuffix)
	return target.Executable{Path: path, Entry: procfs.AuxValue(p.auxv, procfs.AuxEntry)}, nil
}

// ExecutableKey implements target.Process.
func (p *Process) ExecutableKey() (target.FileKey, error) { return p.key, nil }

// OpenExecutable implements target.Process.
func (p *Process) OpenExecutable() (*os.File, error) {
	m, err := p.program()
	if err != nil {
		return nil, err
	}
	return p.OpenMapped(m)
}
