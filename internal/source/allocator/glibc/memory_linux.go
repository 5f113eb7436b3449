package glibc

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
)

// maxAddress is past the end of any user's address space.
const maxAddress = 1 << 57

// A page that the kernel is moving, as it does to compact memory, looks swapped for
// a moment. In a process that has nothing in swap, that is worth a wait.
const (
	migrationPause = 2 * time.Millisecond
	migrationWaits = 50
)

// processMemory is the memory of a running process.
type processMemory struct {
	pid          int
	mem, pagemap int
	// entries is small, because the target's mappings are locked while it is filled.
	entries [512 * wordSize]byte
	// onlyMem is set once process_vm_readv has failed, as it does under some seccomp filters.
	onlyMem   bool
	waitsLeft int
}

func openMemory(pid int, hasSwap bool) (*processMemory, error) {
	mem, err := unix.Open(procfs.Path(pid, "mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, openFailure(err)
	}
	pagemap, err := unix.Open(procfs.Path(pid, "pagemap"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		_ = unix.Close(mem)
		return nil, openFailure(err)
	}
	p := &processMemory{pid: pid, mem: mem, pagemap: pagemap}
	if !hasSwap {
		p.waitsLeft = migrationWaits
	}
	return p, nil
}

func openFailure(err error) error {
	if errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) {
		return errExited
	}
	return fmt.Errorf("its memory cannot be opened (%w)", err)
}

func (p *processMemory) close() {
	_ = unix.Close(p.mem)
	_ = unix.Close(p.pagemap)
}

func (p *processMemory) states(address uint64, into []pageState) error {
	for page := address / pageSize; len(into) > 0; {
		entries := p.entries[:min(len(p.entries), wordSize*len(into))]
		if err := readAt(p.pagemap, entries, wordSize*page); err != nil {
			return p.failure(err, page*pageSize)
		}
		count := len(entries) / wordSize
		for i := range count {
			into[i] = stateOf(procfs.Page(word(entries, wordSize*i)))
		}
		if p.waitsLeft > 0 && slices.Contains(into[:count], swapped) {
			p.waitsLeft--
			time.Sleep(migrationPause)
			continue
		}
		into, page = into[count:], page+uint64(count)
	}
	return nil
}

func stateOf(page procfs.Page) pageState {
	switch {
	case page.Swapped():
		return swapped
	case !page.Present():
		return absent
	case !page.Exclusive():
		return shared
	}
	return private
}

// read keeps process_vm_readv for private pages. That call is much the faster, but
// it pins what it reads, and to pin a page that a fork left shared, the kernel
// gives the target a copy of its own.
func (p *processMemory) read(address uint64, into []byte, state pageState) error {
	if state == private && !p.onlyMem {
		local := []unix.Iovec{{Base: &into[0]}}
		local[0].SetLen(len(into))
		n, err := unix.ProcessVMReadv(p.pid, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
		if err == nil && n == len(into) {
			return nil
		}
		p.onlyMem = err != nil && !errors.Is(err, unix.EFAULT)
	}
	if err := readAt(p.mem, into, address); err != nil {
		return p.failure(err, address)
	}
	return nil
}

func readAt(fd int, into []byte, offset uint64) error {
	if offset >= maxAddress {
		return unix.EIO
	}
	n, err := unix.Pread(fd, into, int64(offset))
	if err == nil && n < len(into) {
		return unix.EIO
	}
	return err
}

// failure tells a bad address from an address space that is gone.
func (p *processMemory) failure(err error, address uint64) error {
	switch {
	case readAt(p.pagemap, make([]byte, wordSize), 0) != nil:
		return errExited
	case errors.Is(err, unix.EIO):
		return damage{"a pointer to unmapped memory", address}
	}
	return fmt.Errorf("its memory cannot be read (%w)", err)
}
