// Package target defines a process that can be read, whether it runs (package live) or lies in a
// core file (package core). Every source reads a process's memory, mappings and files through it.
//
// Reading leaves a process as it was: no page is faulted in, and none that a fork left shared is
// copied. Only Writable can change a process.
package target

import (
	"errors"
	"io"
	"os"

	"github.com/memcensus/memcensus/internal/model"
)

// The reasons for which a process cannot be read. A lack of permission is an fs.ErrPermission.
var (
	ErrExited      = errors.New("it has ended")
	ErrUnmapped    = errors.New("nothing is mapped at that address")
	ErrNotResident = errors.New("part of its memory is in swap, or otherwise not resident")
	ErrUnsupported = errors.New("its memory is out of reach on this platform")
	ErrNoPagemap   = errors.New("this kernel, like gVisor, has no pagemap, so a read could make the process grow")
)

// Process is one program in one process. Once that has ended or called exec, all reading fails
// with ErrExited. A Process holds no descriptors, and is safe for concurrent use.
type Process interface {
	// Info returns its identity as it was when the Process was made.
	Info() model.ProcessInfo
	// Mappings returns its mappings in the order of their addresses. They have no categories, and
	// those of a live process do not say how much is resident.
	Mappings() ([]model.Mapping, error)
	// OpenMemory returns its address space, which the caller closes. It remembers the mappings, so
	// only one that reads the same addresses each time may keep it from dump to dump.
	OpenMemory() (Memory, error)

	// Open opens a plain file by the path that the process would use. No link leads out of its root.
	Open(path string) (*os.File, error)
	// OpenMapped opens the file behind a mapping, and never another that has taken its path.
	OpenMapped(mapping *model.Mapping) (*os.File, error)

	// Executable describes the file that it runs, and OpenExecutable opens that.
	Executable() (Executable, error)
	OpenExecutable() (*os.File, error)
	// ExecutableKey identifies the file. It is asked of every process, and so spares the check for an
	// exec: after one it may give the key of the next program.
	ExecutableKey() (FileKey, error)
}

// Executable says where a process has its program.
type Executable struct {
	// Path is the file's name, without the kernel's " (deleted)".
	Path string
	// Entry is the address at which the file's entry point was loaded.
	Entry uint64
}

// Writable is a Process whose memory can be changed, which only that of a running one can.
type Writable interface {
	OpenWritable() (WritableMemory, error)
}

// WritableMemory is an address space without the safety of Memory: its reads, too, fault pages in.
// It stays with one program, so after an exec or an exit it fails, whoever has the pid by then.
type WritableMemory interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
}

// OpenWritable fails with ErrUnsupported unless the process is Writable.
func OpenWritable(process Process) (WritableMemory, error) {
	if writable, ok := process.(Writable); ok {
		return writable.OpenWritable()
	}
	return nil, ErrUnsupported
}
