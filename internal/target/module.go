package target

import (
	"errors"
	"iter"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// DeletedSuffix is what the kernel appends to the path of a file that has been unlinked.
const DeletedSuffix = " (deleted)"

// Module is a program or library that a process has loaded. It is read from its file, since to read
// the process's copy would make that resident. It is not safe for concurrent use.
type Module struct {
	ELF *elffile.File
	// Bias is what the process adds to the file's virtual addresses.
	Bias uint64

	file *os.File
}

// Modules yields the path and the first mapping of each file that is loaded as code. A file that a
// program maps only to read it is left out.
func Modules(maps []model.Mapping) iter.Seq2[string, *model.Mapping] {
	return func(yield func(string, *model.Mapping) bool) {
		var first *model.Mapping
		for i := range maps {
			m := &maps[i]
			if m.Offset == 0 && strings.HasPrefix(m.Path, "/") {
				first = m
			}
			if first != nil && m.Path == first.Path && m.Perms&model.PermExec != 0 {
				if !yield(strings.TrimSuffix(m.Path, DeletedSuffix), first) {
					return
				}
				first = nil
			}
		}
	}
}

// OpenModule opens the module with a first mapping, as Modules yields it.
func OpenModule(process Process, first *model.Mapping) (*Module, error) {
	module, err := newModule(process.OpenMapped(first))
	if err != nil {
		return nil, err
	}
	base, isLoaded := module.ELF.AddressOf(first.Offset)
	if !isLoaded {
		module.Close()
		return nil, errors.New("it is not mapped as its program headers say")
	}
	module.Bias = first.Start - base
	return module, nil
}

// OpenProgram opens the module that is a process's executable.
func OpenProgram(process Process) (*Module, error) {
	executable, err := process.Executable()
	if err != nil {
		return nil, err
	}
	module, err := newModule(process.OpenExecutable())
	if err != nil {
		return nil, err
	}
	module.Bias = executable.Entry - module.ELF.Entry
	return module, nil
}

func newModule(file *os.File, err error) (*Module, error) {
	if err != nil {
		return nil, err
	}
	headers, err := elffile.Glance(file)
	if err != nil {
		_ = file.Close()
		return nil, err
	}
	return &Module{ELF: headers, file: file}, nil
}

// Lookup returns the address in the process of a symbol that the module exports.
func (m *Module) Lookup(symbol string) (address uint64, ok bool) {
	address, ok = m.ELF.Lookup(symbol)
	return m.Bias + address, ok
}

// Variables returns the addresses in the process of the exported variables whose names have a
// prefix, by the rest of their names.
func (m *Module) Variables(prefix string) map[string]uint64 {
	variables := m.ELF.Variables(prefix)
	for name := range variables {
		variables[name] += m.Bias
	}
	return variables
}

// ReadAt reads by the process's addresses what the file has there: a constant, or the first value
// of a variable.
func (m *Module) ReadAt(into []byte, address int64) (int, error) {
	return m.ELF.Segments().Image(m.file).ReadAt(into, address-int64(m.Bias))
}

// Close closes the file.
func (m *Module) Close() { _ = m.file.Close() }
