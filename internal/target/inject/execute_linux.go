//go:build amd64 || arm64

package inject

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// redZone is the space below the stack pointer that a function may be using.
	redZone = 128
	// argumentBytes below that are kept for a wait's signal mask, and after that for its shortened timeout.
	argumentBytes, timespecBytes = 32, 16
	// faults stay unblocked during the call, since the kernel would make a blocked one fatal.
	faults = 1<<(unix.SIGSEGV-1) | 1<<(unix.SIGBUS-1) | 1<<(unix.SIGSYS-1)
)

// execution is a job under way in a stopped thread.
type execution struct {
	*process
	*job
	thread  *tracee
	vectors []byte
	orders  orders
	// sp is the lowest address in use on the thread's stack, and stack what is yet to be written there.
	sp    uint64
	stack []byte
}

func (p *process) newExecution(t *tracee, j *job) *execution {
	return &execution{process: p, job: j, thread: t, sp: stackPointer(&t.regs) - redZone - argumentBytes}
}

func (p *process) execute(t *tracee, j *job) (Result, error) {
	e := p.newExecution(t, j)
	if p.ignoresDoneSignal(t) {
		e.orders.DoneSignal = uint64(doneSignal)
	}
	if err := e.saveThread(); err != nil {
		return Result{}, err
	}
	if t.isWaiting {
		const restart = 0x10000000 // SA_RESTART
		e.orders.Wakers = t.caught &^ t.mask
		if t.restartsAfterHandler() {
			e.orders.RestartFlag = restart
		}
	}
	var result Result
	err := e.mapScratch()
	isMapped := err == nil
	if isMapped {
		result, err = e.runBootstrap()
	}
	// For a thread that was in no call, the signal frame is exact, and spares it four stops.
	if (t.isWaiting || t.remainder != nil) && (!isMapped || e.unmapScratch() == nil) {
		e.restoreThread()
	}
	return result, err
}

// ignoresDoneSignal reports whether the program can neither see the signal, nor miss one of its own.
func (p *process) ignoresDoneSignal(t *tracee) bool {
	main, _ := readStatus(p.pid)
	return (t.caught|main.signals("SigBlk")&t.mask)&signalBit(doneSignal) == 0
}

// push puts bytes on the stack, and returns their address.
func (e *execution) push(raw []byte, alignment uint64) uint64 {
	address := (e.sp - uint64(len(raw))) &^ (alignment - 1)
	padded := make([]byte, e.sp-address, e.sp-address+uint64(len(e.stack)))
	copy(padded, raw)
	e.sp, e.stack = address, append(padded, e.stack...)
	return address
}

func (e *execution) flushStack() error {
	err := e.write(e.sp, e.stack)
	e.stack = nil
	return err
}

// jump sets the registers for code of ours, with no system call left to restart.
func (e *execution) jump(regs unix.PtraceRegs, pc, sp uint64) error {
	e.aim(&regs, pc, sp)
	if unix.PtraceSetRegs(e.thread.tid, &regs) != nil {
		return target.ErrExited
	}
	e.thread.isOnItsOwn = true
	return nil
}

func (e *execution) mapScratch() error {
	regs := e.thread.regs
	setSyscall(&regs, unix.SYS_MMAP, 0, uint64(len(e.scratch)), unix.PROT_READ|unix.PROT_EXEC,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err := e.jump(regs, e.syscall, e.orders.Frame); err != nil {
		return err
	}
	if e.thread.setMask(^(faults | signalBit(unix.Signal(e.orders.DoneSignal)))) != nil {
		return target.ErrExited
	}
	address, err := e.thread.finishSyscall(unix.SYS_MMAP)
	if err == nil && address < 0 {
		return fmt.Errorf("it may not map code (%w); raise its limits, or start it with `memcensus run --heap`",
			unix.Errno(-address))
	}
	e.orders.Scratch, e.orders.ScratchBytes = uint64(address), uint64(len(e.scratch))
	return err
}

func (e *execution) unmapScratch() error {
	_, err := e.thread.finishSyscall(unix.SYS_MUNMAP)
	return err
}

// fillScratch writes the code and the stack. If it cannot, it sends the thread to unmap the memory.
func (e *execution) fillScratch() error {
	err := cmp.Or(e.flushStack(), e.write(e.orders.Scratch, e.scratch))
	if err != nil {
		regs := e.thread.regs
		setSyscall(&regs, unix.SYS_MUNMAP, e.orders.Scratch, e.orders.ScratchBytes, 0, 0)
		return cmp.Or(e.jump(regs, e.syscall, e.orders.Frame), err)
	}
	return nil
}

// runBootstrap leaves the thread on its way to unmapping the scratch memory.
func (e *execution) runBootstrap() (Result, error) {
	regs := e.thread.regs
	ordersAt := e.pushOrders()
	setOrders(&regs, ordersAt)
	if err := e.fillScratch(); err != nil {
		return Result{}, err
	}
	if err := e.jump(regs, e.orders.Scratch, e.sp); err != nil {
		return Result{}, err
	}
	// Without the signal, the bootstrap's end is found by stopping at each system call, which is slower.
	request, done := unix.PTRACE_CONT, stop(doneSignal)
	if e.orders.DoneSignal == 0 {
		request, done = unix.PTRACE_SYSCALL, syscallStop
	}
	err := e.thread.runUntil(request, &regs, func(why stop) bool {
		return why == done && syscallNumber(&regs) == unix.SYS_TGKILL && regs.PC()-e.orders.Scratch < bootstrapBytes
	})
	if err != nil {
		return Result{}, err
	}
	return e.collect(ordersAt)
}

func (e *execution) pushOrders() uint64 {
	o := &e.orders
	o.ErrnoLocation, o.Syscall, o.Function = e.errnoLocation, e.syscall, e.address
	o.Dlopen, o.DlopenMode, o.Dlerror = e.dlopen, e.dlopenMode, e.dlerror
	o.Argument = e.push(e.Argument, 16)
	if path := e.job.path; path != "" {
		o.Path = e.push([]byte(path+"\x00"), 1)
		o.PathEnd = o.Path + uint64(len(path))
		o.Name = e.push([]byte(e.name+"\x00"), 1)
		o.Image, o.ImageBytes = o.Scratch+bootstrapBytes, o.ScratchBytes-bootstrapBytes
	}
	return e.push(encode(o), 16)
}

func (e *execution) collect(ordersAt uint64) (result Result, err error) {
	var done orders
	result.Argument = make([]byte, len(e.Argument))
	if !e.read(ordersAt, &done) || !e.read(e.orders.Argument, result.Argument) {
		return Result{}, target.ErrExited
	}
	switch {
	case done.Called == 0:
		return Result{}, e.explainNotLoaded(&done)
	case done.Result < 0:
		result.Code = int(done.Result)
	default:
		result.File, err = openMemoryFile(procfs.Path(e.thread.tid, fmt.Sprint("fd/", done.Result)))
	}
	return result, err
}

func (e *execution) explainNotLoaded(done *orders) error {
	if done.Result != notLoaded {
		return fmt.Errorf("it could not take a copy of the library (%w); raise its limits", unix.Errno(-done.Result))
	}
	const maxMessageBytes = 256
	fix := startProfiled
	if e.job.path == copyPath {
		fix = "it needs /proc mounted where it can see it, and leave to run code from a memfd"
	}
	return fmt.Errorf("its loader refused the library (%q); %s", e.readText(done.Complaint, maxMessageBytes), fix)
}

// openMemoryFile opens only a memfd: the target chose the descriptor, and must not
// get us to open a device, or for writing a file that it can only read.
func openMemoryFile(path string) (*os.File, error) {
	handle, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, fmt.Errorf("its answer could not be opened (%w); %s", err, procfs.Remedy(procfs.SysPtrace, "run as root"))
	}
	defer unix.Close(handle)
	var info unix.Stat_t
	if unix.Fstat(handle, &info) != nil || info.Mode != unix.S_IFREG|info.Mode&0o111|0o666 || info.Nlink != 0 {
		return nil, errors.New("it answered with something other than a file in memory; " +
			"rebuild the library from this version's source")
	}
	return os.OpenFile(fmt.Sprint("/proc/self/fd/", handle), os.O_RDWR, 0)
}
