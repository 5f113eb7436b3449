package live

import (
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

// memory is the target.Memory of a running process.
type memory struct {
	*Pagemap
	process *Process
	mem     int
	// onlyMem is set once process_vm_readv has failed, as it does under some seccomp filters.
	onlyMem bool

	// maps is read when a page is first found absent, and file is that of the last such page.
	maps   []model.Mapping
	file   *os.File
	fileID model.FileID
}

// OpenMemory implements target.Process.
func (p *Process) OpenMemory() (target.Memory, error) {
	if !hasPagemap() {
		return nil, target.ErrNoPagemap
	}
	return acquire(p, func(tid int) (target.Memory, error) {
		mem, err := unix.Open(procfs.Path(tid, "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return nil, &os.PathError{Op: "open", Path: procfs.Path(tid, "mem"), Err: err}
		}
		pagemap, err := OpenPagemap(tid)
		if err != nil {
			_ = unix.Close(mem)
			return nil, &os.PathError{Op: "open", Path: procfs.Path(tid, "pagemap"), Err: err}
		}
		return &memory{Pagemap: pagemap, process: p, mem: mem}, nil
	}, target.Memory.Close)
}

func (m *memory) Close() {
	m.Pagemap.Close()
	_ = unix.Close(m.mem)
	_ = m.file.Close() // it may be nil
}

// ReadResident keeps process_vm_readv for private pages. That call is much the faster, but it pins
// what it reads, and to pin a page that a fork left shared, the kernel gives the process a copy.
func (m *memory) ReadResident(into []byte, address uint64, state target.PageState) error {
	if state == target.Private && !m.onlyMem && len(into) > 0 {
		local := []unix.Iovec{{Base: &into[0]}}
		local[0].SetLen(len(into))
		n, err := unix.ProcessVMReadv(m.tid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
		// The call goes by the pid, so what it read is this program's only if that still runs.
		if err == nil && n == len(into) && !m.isGone() {
			return nil
		}
		m.onlyMem = err != nil && !errors.Is(err, unix.EFAULT)
	}
	return m.readFile(m.mem, into, address)
}

func (m *memory) ReadAt(into []byte, address int64) (n int, err error) {
	runs, err := target.Runs(m, uint64(address), uint64(len(into)))
	for _, run := range runs {
		end := n + int(run.Size)
		switch run.State {
		case target.Swapped:
			return n, target.ErrNotResident
		case target.Absent:
			for n < end && err == nil {
				var length int
				length, err = m.readAbsent(into[n:end], uint64(address)+uint64(n))
				n += length
			}
		default:
			err = m.ReadResident(into[n:end], run.Start, target.Shared)
		}
		if err != nil {
			return n, err
		}
		n = end
	}
	return n, err
}

// readAbsent gives what a fault would bring in, up to the end of one mapping.
func (m *memory) readAbsent(into []byte, address uint64) (int, error) {
	if m.maps == nil {
		maps, err := m.process.Mappings()
		if err != nil {
			return 0, err
		}
		m.maps = maps
	}
	mapping := target.MappingAt(m.maps, address)
	if mapping == nil || mapping.Perms&model.PermRead == 0 {
		return 0, target.ErrUnmapped
	}
	into = into[:min(uint64(len(into)), mapping.End()-address)]
	switch {
	case strings.HasPrefix(mapping.Path, "[v"): // the kernel's own pages, such as [vdso]
		return 0, target.ErrNotResident
	case mapping.File.Inode == 0 && mapping.Perms&model.PermShared == 0:
		clear(into)
		return len(into), nil
	case m.file == nil || m.fileID != mapping.File:
		file, err := m.process.OpenMapped(mapping)
		if err != nil {
			return 0, target.ErrNotResident
		}
		_ = m.file.Close()
		m.file, m.fileID = file, mapping.File
	}
	n, err := m.file.ReadAt(into, int64(mapping.Offset+address-mapping.Start))
	if errors.Is(err, io.EOF) {
		err = target.ErrUnmapped
	}
	return n, err
}
