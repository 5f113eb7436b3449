package supervise

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	// maxNamesBytes is how much of a program's dynamic names is searched.
	maxNamesBytes = 32 << 20
	maxRemembered = 1 << 12
)

// tracerNames are the dynamic names of a program that traces: a debugger, or LeakSanitizer,
// which stops its own threads so.
var tracerNames = []string{"\x00ptrace\x00", "\x00libasan.so", "\x00liblsan.so", "\x00libclang_rt.asan", "\x00__lsan_"}

// executable is a file as it was at some time.
type executable struct {
	device, inode uint64
	changed       unix.Timespec
}

// releaser lets go of the programs that do not work under a tracer. Polls still see them.
type releaser struct{ tracers map[executable]bool }

// release detaches from a process that cannot work under a tracer, and reports whether it did. It is
// called at the stop that ends an exec.
func (r *releaser) release(pid int) bool {
	path := procfs.Path(pid, "exe")
	var status unix.Stat_t
	if unix.Stat(path, &status) != nil {
		return false
	}
	if lostPrivileges(path, &status) && execAgain(pid) || r.traces(path, &status) {
		return ptrace(unix.PTRACE_DETACH, pid, 0) == nil
	}
	return false
}

func (r *releaser) traces(path string, status *unix.Stat_t) bool {
	key := executable{status.Dev, status.Ino, status.Ctim}
	if verdict, known := r.tracers[key]; known {
		return verdict
	}
	if r.tracers == nil || len(r.tracers) == maxRemembered {
		r.tracers = map[executable]bool{}
	}
	r.tracers[key] = inspect(path, func(program *elffile.File) bool {
		return program.Section(".dynstr").Search(maxNamesBytes, tracerNames...) >= 0
	})
	return r.tracers[key]
}

// inspect asks a question about a program. The answer for one that cannot be read is no.
func inspect(path string, question func(*elffile.File) bool) bool {
	file, err := untrusted.Open("", path)
	if err != nil {
		return false
	}
	defer func() { _ = file.Close() }()
	program, err := elffile.Glance(file)
	return err == nil && question(program)
}

// lostPrivileges reports whether the kernel has withheld what a program's file grants, as
// it does under any tracer but root.
func lostPrivileges(path string, status *unix.Stat_t) bool {
	capabilityBytes, _ := unix.Getxattr(path, "security.capability", nil)
	return os.Geteuid() != 0 && (status.Mode&(unix.S_ISUID|unix.S_ISGID) != 0 || capabilityBytes > 0)
}

// execAgain makes the first act of a new program an exec of itself, which is not traced. It
// has not run yet, so its stack holds just what that needs.
func execAgain(pid int) bool {
	const wordBytes = 8
	is64Bit := func(program *elffile.File) bool { return program.WordSize == wordBytes }
	var registers unix.PtraceRegs
	if execAgainCode == nil || !inspect(procfs.Path(pid, "exe"), is64Bit) ||
		unix.PtraceGetRegs(pid, &registers) != nil {
		return false
	}
	stack, count := stackPointer(&registers), make([]byte, wordBytes)
	path, found := execPath(pid)
	if _, err := unix.PtracePeekData(pid, uintptr(stack), count); err != nil || !found {
		return false
	}
	if _, err := unix.PtracePokeText(pid, uintptr(registers.PC()), execAgainCode); err != nil {
		return false
	}
	args := stack + wordBytes
	setExecArguments(&registers, path, args, args+(binary.NativeEndian.Uint64(count)+1)*wordBytes)
	return unix.PtraceSetRegs(pid, &registers) == nil
}

// execPath returns the address of the path that exec was given, if that names the program
// itself. For a script it does not.
func execPath(pid int) (address uint64, ok bool) {
	const entryBytes, execPathEntry = 16, 31 // AT_EXECFN
	vector, _ := os.ReadFile(procfs.Path(pid, "auxv"))
	for ; len(vector) >= entryBytes; vector = vector[entryBytes:] {
		if binary.NativeEndian.Uint64(vector) == execPathEntry {
			address = binary.NativeEndian.Uint64(vector[entryBytes/2:])
		}
	}
	text := make([]byte, unix.PathMax)
	_, _ = unix.PtracePeekData(pid, uintptr(address), text) // it stops at the end of the stack
	name, _, _ := bytes.Cut(text, []byte{0})
	start := "cwd"
	if filepath.IsAbs(string(name)) {
		start = "root"
	}
	named, namedErr := os.Stat(procfs.Path(pid, start) + "/" + string(name))
	running, runningErr := os.Stat(procfs.Path(pid, "exe"))
	return address, namedErr == nil && runningErr == nil && os.SameFile(named, running)
}
