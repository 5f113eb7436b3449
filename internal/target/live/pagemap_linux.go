package live

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	entryBytes = 8
	// entriesAtOnce is small, because the process's mappings are locked while entries are read.
	entriesAtOnce = 1024
	// maxAddress is past the end of any process's address space.
	maxAddress = 1 << 57
)

// A page that the kernel is moving, as it does to compact memory, looks swapped for a moment. In a
// process that has nothing in swap, that is worth a wait.
const (
	migrationPause = 2 * time.Millisecond
	migrationWaits = 50
)

// Pagemap is the kernel's table of a process's pages. It implements target.Pages, and takes less
// permission than the memory itself. It stays with one address space, whatever becomes of the pid.
type Pagemap struct {
	tid int
	// fd is no os.File, since to open one of those costs more than most reads.
	fd     int
	buffer []byte
	waits  int // for pages that were being moved
}

// hasPagemap is false under gVisor, and on kernels built without CONFIG_PROC_PAGE_MONITOR.
var hasPagemap = sync.OnceValue(func() bool {
	_, err := os.Stat("/proc/self/pagemap")
	return !errors.Is(err, fs.ErrNotExist)
})

// OpenPagemap opens the pagemap of whichever program a thread runs.
func OpenPagemap(tid int) (*Pagemap, error) {
	fd, err := unix.Open(procfs.Path(tid, "pagemap"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return &Pagemap{tid: tid, fd: fd}, nil
}

// Close closes the file.
func (p *Pagemap) Close() { _ = unix.Close(p.fd) }

// Walk calls visit with the entry of each page that a range touches.
func (p *Pagemap) Walk(start, size uint64, visit func(procfs.Page)) error {
	for page, left := start/target.PageSize, target.PageCount(start, size); left > 0; {
		count := min(left, entriesAtOnce)
		entries, err := p.read(page, count)
		if err != nil {
			return err
		}
		for entry := range slices.Chunk(entries, entryBytes) {
			visit(procfs.Page(binary.NativeEndian.Uint64(entry)))
		}
		page, left = page+count, left-count
	}
	return nil
}

// PageStates implements target.Pages.
func (p *Pagemap) PageStates(address uint64, into []target.PageState) error {
	for page := address / target.PageSize; len(into) > 0; {
		states := into[:min(len(into), entriesAtOnce)]
		entries, err := p.read(page, uint64(len(states)))
		if err != nil {
			return err
		}
		for i := range states {
			states[i] = stateOf(procfs.Page(binary.NativeEndian.Uint64(entries[entryBytes*i:])))
		}
		if p.waits < migrationWaits && slices.Contains(states, target.Swapped) && p.awaitMigration() {
			continue
		}
		into, page = into[len(states):], page+uint64(len(states))
	}
	return nil
}

// scanRequest is the argument of the ioctl PAGEMAP_SCAN, which Linux has had since 6.7.
type scanRequest struct {
	size, flags, start, end, walkEnd uint64
	found                            *scannedRun
	mostRuns, mostPages              uint64
	inverted, allOf, anyOf, returned uint64
}

type scannedRun struct {
	start uint64
	_     [2]uint64 // its end and its categories
}

const (
	pagemapScan      = 0xc0606610
	presentOrSwapped = 1<<3 | 1<<4
)

// NextOccupied implements target.SparsePages.
func (p *Pagemap) NextOccupied(start, end uint64) (uint64, error) {
	request := &scanRequest{
		size: uint64(unsafe.Sizeof(scanRequest{})), start: start, end: end, found: &scannedRun{start: end},
		mostRuns: 1, mostPages: 1, anyOf: presentOrSwapped, returned: presentOrSwapped,
	}
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(p.fd), pagemapScan, uintptr(unsafe.Pointer(request)))
	if errno != 0 {
		return 0, errno
	}
	return request.found.start, nil
}

func stateOf(page procfs.Page) target.PageState {
	switch {
	case page.Swapped():
		return target.Swapped
	case !page.Present():
		return target.Absent
	case !page.Exclusive():
		return target.Shared
	}
	return target.Private
}

// awaitMigration pauses, and reports that it has, unless the process does have pages in swap.
func (p *Pagemap) awaitMigration() bool {
	if p.waits == 0 && procfs.ReadAttributes(p.tid)["VmSwap"] != "0 kB" {
		p.waits = migrationWaits
		return false
	}
	p.waits++
	time.Sleep(migrationPause)
	return true
}

// read returns the entries of count pages, which are valid until the next read.
func (p *Pagemap) read(page, count uint64) ([]byte, error) {
	p.buffer = slices.Grow(p.buffer[:0], int(entryBytes*count))[:entryBytes*count]
	return p.buffer, p.readFile(p.fd, p.buffer, entryBytes*page)
}

// readFile fills into from the pagemap or the memory file of the same address space.
func (p *Pagemap) readFile(fd int, into []byte, offset uint64) error {
	if offset >= maxAddress {
		return target.ErrUnmapped
	}
	switch n, err := unix.Pread(fd, into, int64(offset)); {
	case n == len(into):
		return nil
	case p.isGone():
		return target.ErrExited
	case err == nil || err == unix.EIO: //nolint:errorlint // it is a bare errno
		return target.ErrUnmapped
	default:
		return fmt.Errorf("its memory cannot be read (%w)", err)
	}
}

// isGone reports whether an exit or an exec has ended the address space. A read of part of an entry
// finds that out at least cost: the kernel refuses it, unless there is nothing left to read.
func (p *Pagemap) isGone() bool {
	var part [1]byte
	n, err := unix.Pread(p.fd, part[:], 0)
	return n == 0 && err == nil
}
