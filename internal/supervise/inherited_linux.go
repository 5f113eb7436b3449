package supervise

import (
	"debug/elf"
	"os"
	"os/signal"
	"runtime"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// signalSet is the kernel's set of signals.
type signalSet uint64

func (set signalSet) has(s syscall.Signal) bool { return set&(1<<(s-1)) != 0 }

func (set *signalSet) add(s syscall.Signal) { *set |= 1 << (s - 1) }

// inheritance is the signal state and the limit on open files that this process was started with, and
// that the command must get.
// The Go runtime has changed all of it before any code of ours runs.
type inheritance struct {
	ignored, blocked signalSet
	openFiles        unix.Rlimit
}

func (in inheritance) action(s syscall.Signal) action {
	if in.ignored.has(s) {
		return action{handler: ignoreHandler}
	}
	return action{}
}

// The runtime keeps the first action of each signal, and the first mask, in these variables.
const actionsVariable, maskVariable = "runtime.fwdSig", "runtime.initSigmask"

type savedActions [lastSignal + 1]uintptr

// readInheritance finds what this process was started with. It must be called before any signal is caught.
func readInheritance() inheritance {
	in := inheritance{openFiles: firstOpenFilesLimit()}
	saved := ownVariables(map[string]uintptr{
		actionsVariable: unsafe.Sizeof(savedActions{}), maskVariable: signalSetSize,
	})
	actions, mask := (*savedActions)(saved[actionsVariable]), (*signalSet)(saved[maskVariable])
	for s := syscall.Signal(1); s <= lastSignal; s++ {
		if swapAction(s, nil).handler == ignoreHandler || actions != nil && actions[s] == ignoreHandler {
			in.ignored.add(s)
		}
	}
	// A stripped binary cannot tell, but a shell starts a background job with both ignored.
	if actions == nil && signal.Ignored(unix.SIGINT) {
		in.ignored.add(unix.SIGQUIT)
	}
	if mask != nil {
		in.blocked = *mask
	} else {
		in.blocked = changeMask(unix.SIG_BLOCK, 0)
	}
	return in
}

// ownVariables finds variables of the given sizes in this program's symbol table. The linker
// lets no code refer to the runtime's, and this way a Go that renames them still builds us.
func ownVariables(sizes map[string]uintptr) map[string]unsafe.Pointer {
	const anchor = "os.Args" // it shows where the program was loaded
	file, err := os.Open("/proc/self/exe")
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	program, err := elffile.Glance(file)
	if err != nil || program.WordSize != 8 {
		return nil
	}
	anchorSize, isWantedSize := unsafe.Sizeof(os.Args), map[uintptr]bool{}
	for _, size := range sizes {
		isWantedSize[size] = true
	}
	table := program.SectionOfType(elf.SHT_SYMTAB)
	addresses, names := map[string]uint64{}, table.Linked().At(0)
	for symbols := table.At(0); symbols.More() && len(addresses) <= len(sizes); {
		nameAt, kind := symbols.Uint(4), elf.ST_TYPE(symbols.Byte())
		symbols.Skip(3) // visibility and section
		address, size := symbols.Word(), uintptr(symbols.Word())
		if kind != elf.STT_OBJECT || size != anchorSize && !isWantedSize[size] {
			continue
		}
		names.MoveTo(nameAt)
		if name := names.String(); name == anchor || sizes[name] == size {
			addresses[name] = address
		}
	}
	found := map[string]unsafe.Pointer{}
	for name, address := range addresses {
		if origin, ok := addresses[anchor]; ok {
			found[name] = unsafe.Add(unsafe.Pointer(&os.Args), int64(address-origin))
		}
	}
	return found
}

// firstOpenFilesLimit has Go put back the limit that it raised, as it does before any exec.
func firstOpenFilesLimit() (first unix.Rlimit) {
	var raised unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &raised)
	_ = syscall.Exec("", nil, nil) // no file has this name
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &first)
	_ = unix.Setrlimit(unix.RLIMIT_NOFILE, &raised)
	return first
}

// changeMask changes the signals that this thread blocks, and returns those that it blocked.
func changeMask(how int, set signalSet) (previous signalSet) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGPROCMASK, uintptr(how),
		uintptr(unsafe.Pointer(&set)), uintptr(unsafe.Pointer(&previous)), signalSetSize, 0, 0)
	return previous
}

// withSignalsBlocked is for a fork, whose child must not run a handler of ours.
func withSignalsBlocked(fork func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := changeMask(unix.SIG_SETMASK, ^signalSet(0))
	fork()
	changeMask(unix.SIG_SETMASK, before)
}
