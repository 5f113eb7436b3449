//go:build amd64 || arm64

package inject

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

const (
	// bootstrapBytes is more than the bootstrap's length.
	bootstrapBytes = 1024
	// doneSignal stops the thread for the tracer, and by default does nothing else.
	doneSignal = unix.SIGURG

	// What the bootstrap returns in place of the function, besides a negated errno.
	shortWrite = -int64(unix.ENOSPC)
	notLoaded  = -int64(unix.ELIBACC)

	// The arena that dlopen makes glibc reserve may be one part in arenaShare of the address space that is left.
	arenaShare = 16

	// copyPath is spelled as no program would, since the loader tells libraries apart by name.
	copyPath = "/proc/thread-self/fd/.///////////"
)

var (
	// loaderSyscalls are made by the bootstrap, by dlopen, and by the allocator for it.
	loaderSyscalls = strings.Fields(`mmap mprotect madvise brk futex openat read pread64 write fstat newfstatat
		memfd_create getrandom sched_getaffinity rt_sigpending rt_sigaction`)
	// vitalSyscalls are those of the bootstrap that must not even fail.
	vitalSyscalls = strings.Fields("munmap close getpid gettid tgkill rt_sigreturn")
	muslSyscalls  = strings.Fields("open fcntl membarrier rt_sigprocmask")
)

// copyBootstrap is written in assembly, beside the bootstrap.
//
//go:noescape
func copyBootstrap(to *[bootstrapBytes]byte)

// orders tell the bootstrap what to do. They lie on the borrowed thread's stack.
type orders struct {
	ErrnoLocation, Dlopen, DlopenMode, Dlerror, Syscall uint64
	Frame, Scratch, ScratchBytes                        uint64
	// Path is 0 if the library is loaded. Otherwise Function is an offset in it.
	Path, PathEnd, Function, Argument uint64
	// ImageBytes is 0 if Path names a file that exists.
	Name, Image, ImageBytes uint64
	// DoneSignal is 0 for none.
	DoneSignal uint64
	// If a signal of Wakers is pending at the end, the thread goes back through InterruptedFrame,
	// in which its wait has failed with EINTR. Not so if the signal's action has RestartFlag.
	Wakers, InterruptedFrame, RestartFlag uint64

	// The bootstrap fills in the rest.
	Handle, Called, Complaint   uint64
	Result                      int64
	Pending                     uint64
	Handler, HandlerFlags, _, _ uint64 // a sigaction
}

// job is a Call, made ready for one process before any of its threads is stopped.
type job struct {
	Call
	// scratch is the bootstrap, followed by the library if the process needs a copy.
	scratch []byte
	path    string // empty if the library is loaded
	name    string
	// address is the function's; if the library has yet to be loaded, its offset there.
	address uint64
}

func (p *process) prepare(call Call) (*job, error) {
	var bootstrap [bootstrapBytes]byte
	copyBootstrap(&bootstrap)
	j := &job{Call: call, scratch: bootstrap[:], address: p.function}
	if p.function != 0 {
		return j, nil
	}
	image, isOnDisk := call.Library.Image, true
	if p.isMusl {
		j.Syscalls = slices.Concat(j.Syscalls, muslSyscalls)
		if call.Library.MuslImage != nil {
			image, isOnDisk = call.Library.MuslImage, false
		}
	}
	if !p.isMusl && len(p.threads) > 1 && p.addressSpaceLeft() < arenaShare*headroom.ArenaBytes {
		return nil, fmt.Errorf("its limit on address space leaves too little to spare; "+
			"raise it with `prlimit --as=unlimited --pid %d`", p.pid)
	}
	var err error
	j.address, err = functionOffset(image, call.Function)
	if err != nil {
		return nil, err
	}
	j.path = call.Library.Path
	if isOnDisk && p.sees(j.path) {
		return j, nil
	}
	// Writing past this limit would kill it.
	var limit unix.Rlimit
	if unix.Prlimit(p.pid, unix.RLIMIT_FSIZE, nil, &limit) == nil && limit.Cur < uint64(len(image)) {
		return nil, fmt.Errorf("its limit on file sizes is too low for the library; "+
			"raise it with `prlimit --fsize=unlimited --pid %d`", p.pid)
	}
	j.path, j.name = copyPath, filepath.Base(call.Library.Path)
	j.scratch = append(j.scratch, image...)
	return j, nil
}

func (p *process) addressSpaceLeft() uint64 {
	limit := unix.Rlimit{Cur: unix.RLIM_INFINITY}
	_ = unix.Prlimit(p.pid, unix.RLIMIT_AS, nil, &limit)
	for i := range p.maps {
		limit.Cur -= min(limit.Cur, p.maps[i].Size)
	}
	return limit.Cur
}

// sees reports whether a path means the same file to the process, and any user may load it there.
func (p *process) sees(path string) bool {
	ours, ourErr := os.Stat(path)
	theirs, theirErr := os.Stat(p.path("root") + path)
	if ourErr != nil || theirErr != nil || !os.SameFile(ours, theirs) {
		return false
	}
	var mount unix.Statfs_t
	if unix.Statfs(p.path("root")+path, &mount) != nil || mount.Flags&unix.ST_NOEXEC != 0 {
		return false
	}
	const othersMayLoad = unix.S_IROTH | unix.S_IXOTH
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if info, err := os.Stat(p.path("root") + path); err != nil || info.Mode()&othersMayLoad != othersMayLoad {
			return false
		}
	}
	return true
}

// functionOffset returns the virtual address of a function in a library.
func functionOffset(image []byte, name string) (uint64, error) {
	library, err := elffile.Glance(bytes.NewReader(image))
	if err != nil {
		return 0, fmt.Errorf("read the library: %w", err)
	}
	address, isFound := library.Lookup(name)
	if !isFound {
		return 0, fmt.Errorf("the library has no function %s; rebuild it from this version's source", name)
	}
	return address, nil
}

func (j *job) syscalls() []string { return slices.Concat(loaderSyscalls, vitalSyscalls, j.Syscalls) }
