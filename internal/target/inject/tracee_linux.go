//go:build amd64 || arm64

package inject

import (
	"errors"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/target"
)

const (
	errThreadEnded = notNow("its threads kept ending")

	// syscallStop is SIGTRAP with the mark that keeps it from being delivered,
	// even if the tracer dies.
	syscallStop = stop(unix.SIGTRAP | 0x80)
	// interruptStop is the answer to PTRACE_INTERRUPT of a thread whose process is not stopped.
	interruptStop = stop(unix.PTRACE_EVENT_STOP<<8 | unix.SIGTRAP)

	// mainThreadTimeout bounds the wait for a main thread to take its signal.
	mainThreadTimeout = 100 * time.Millisecond
)

// stop says why a tracee has stopped.
type stop int32

// signal returns the signal that is about to be delivered, or 0 at any other stop.
func (s stop) signal() unix.Signal {
	if s >= syscallStop {
		return 0
	}
	return unix.Signal(s)
}

// tracee is a thread in a ptrace stop, with the state in which it was found.
type tracee struct {
	process *process
	tid     int
	seen    sighting
	regs    unix.PtraceRegs
	// mask holds the signals that it blocks, and caught those that have a handler.
	mask, caught uint64
	// delivered holds the signals that it has been given while traced.
	delivered uint64
	// call is the system call that the stop interrupted. It is either to be made again,
	// or is a transfer of which a part is left.
	call      systemCall
	isWaiting bool
	remainder *remainder
	// filters are its seccomp filters, and filtersErr why they are not known.
	filters    [][]unix.SockFilter
	filtersErr error
	// isOnItsOwn is true while its way back is through the signal frame, and not through regs.
	isOnItsOwn bool
}

func ptrace(request, tid int, address uintptr, data unsafe.Pointer) (int, error) {
	result, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), address, uintptr(data), 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(result), nil
}

func ptraceValue(request, tid, value int) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, uintptr(request), uintptr(tid), 0, uintptr(value), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// stop stops a thread, without a signal that the program could notice.
func (p *process) stop(tid int, seen sighting) (*tracee, error) {
	t := &tracee{process: p, tid: tid, seen: seen}
	t.yieldToMainThread()
	if err := ptraceValue(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD); errors.Is(err, unix.EPERM) {
		if err = explainDenial(tid); !errors.Is(err, target.ErrExited) {
			return nil, err
		}
		return nil, errThreadEnded
	} else if err != nil {
		return nil, errThreadEnded
	}
	_ = unix.PtraceInterrupt(tid) // if it has ended, the wait says so
	why, err := t.wait()
	// A signal that came first is delivered, and the thread stops right after that.
	for err == nil && why.signal() != 0 {
		_ = unix.PtraceInterrupt(tid)
		why, err = t.resume(unix.PTRACE_CONT, why.signal())
	}
	switch {
	case err == nil && why != interruptStop:
		return nil, errStopped
	case err != nil || t.readState() != nil:
		return nil, errThreadEnded
	}
	return t, nil
}

func (t *tracee) readState() error {
	if err := unix.PtraceGetRegs(t.tid, &t.regs); err != nil {
		return err
	}
	if _, err := ptrace(unix.PTRACE_GETSIGMASK, t.tid, unsafe.Sizeof(t.mask), unsafe.Pointer(&t.mask)); err != nil {
		return err
	}
	if err := t.noteCall(); err != nil {
		return err
	}
	now, err := readStatus(t.tid)
	// The stop counts as one sleep. With more, this is a later call than the one that was seen.
	if t.call != t.seen.call || now.sleeps() > t.seen.status.sleeps()+1 {
		t.seen.deadline = time.Time{}
	}
	t.caught = now.signals("SigCgt")
	if now.isFiltered() && !ignoresSeccomp() {
		t.readFilters()
	}
	return err
}

// wait returns the next stop. It leaves the stop unconsumed: if the tracer dies, the kernel
// drops the signal of a stop that it had collected.
func (t *tracee) wait() (stop, error) {
	const trapped, statusAt = 4, 24 // CLD_TRAPPED, and the offset of si_status
	var info unix.Siginfo
	var err error = unix.EINTR
	for errors.Is(err, unix.EINTR) {
		err = unix.Waitid(unix.P_PID, t.tid, &info, unix.WEXITED|unix.WSTOPPED|unix.WALL|unix.WNOWAIT, nil)
	}
	if err != nil || info.Code != trapped {
		return 0, target.ErrExited
	}
	return *(*stop)(unsafe.Add(unsafe.Pointer(&info), statusAt)), nil
}

// resume runs the thread to its next stop, with PTRACE_CONT or PTRACE_SYSCALL.
func (t *tracee) resume(request int, deliver unix.Signal) (stop, error) {
	t.delivered |= signalBit(deliver)
	if ptraceValue(request, t.tid, int(deliver)) != nil {
		return 0, target.ErrExited
	}
	return t.wait()
}

// runUntil resumes the thread until it makes a stop that arrived accepts. It leaves the registers
// of that stop in regs. If the process is told to stop meanwhile, the thread joins it on release.
func (t *tracee) runUntil(request int, regs *unix.PtraceRegs, arrived func(stop) bool) (err error) {
	for why := stop(0); ; {
		why, err = t.resume(request, why.signal())
		if err != nil {
			return err
		}
		if unix.PtraceGetRegs(t.tid, regs) != nil {
			return target.ErrExited
		}
		if arrived(why) {
			return nil
		}
	}
}

// finishSyscall runs the thread to the end of a system call, and returns its result.
func (t *tracee) finishSyscall(number uint64) (int64, error) {
	var regs unix.PtraceRegs
	err := t.runUntil(unix.PTRACE_SYSCALL, &regs, func(why stop) bool {
		return why == syscallStop && syscallNumber(&regs) == number && !isSyscallEntry(&regs)
	})
	return syscallResult(&regs), err
}

func (t *tracee) setMask(mask uint64) error {
	_, err := ptrace(unix.PTRACE_SETSIGMASK, t.tid, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
	return err
}

// transfer gets or sets one of the kernel's sets of registers.
func (t *tracee) transfer(request int, set uintptr, state []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &state[0], Len: uint64(len(state))}
	_, err := ptrace(request, t.tid, set, unsafe.Pointer(&vector))
	return state[:vector.Len], err
}

// release lets the thread go on. The tracer's own thread must end right after it.
func (t *tracee) release() {
	if t.remainder != nil && !t.isOnItsOwn {
		t.continueTransfer()
	}
	// While a thread is traced, even an ignored signal would cut a transfer short.
	if t.isWaiting && !t.isOnItsOwn && t.remainder == nil && !t.call.movesAll() {
		t.shortenTimeout()
		t.reenter()
		return
	}
	t.yieldToMainThread()
	_ = unix.PtraceDetach(t.tid)
}

// reenter takes the thread back into its call. A handler that ran on the way there would
// be followed by the whole wait, so such a signal is made to end the wait.
//
// Detaching would interrupt the call again. The thread is only resumed, and is free once the
// tracer's thread has ended.
func (t *tracee) reenter() {
	t.yieldToMainThread()
	for deliver := unix.Signal(0); ; {
		why, err := t.resume(unix.PTRACE_SYSCALL, deliver)
		if err != nil {
			return
		}
		if why == syscallStop {
			break
		}
		deliver = why.signal()
		if t.caught&signalBit(deliver) != 0 && t.endWait(deliver) {
			return
		}
	}
	if t.call.number != unix.SYS_RESTART_SYSCALL && t.mayBePunished(unix.SYS_RESTART_SYSCALL) {
		t.replaceSyscall(t.call.number)
	}
	t.atEntry()
	t.shieldEpoll()
	t.yieldToMainThread()
	_ = unix.PtraceCont(t.tid, 0)
}

// yieldToMainThread waits until the main thread has taken the signals that woke it. A thread that
// passes through a stop takes any signal of the process that is pending, whoever it was meant for.
func (t *tracee) yieldToMainThread() {
	// A signal that outlasts two of the main thread's turns, or sleeps, has not woken it.
	const mostChances = 2
	var before time.Duration
	isMain := t.tid == t.process.pid
	for began, chances := time.Now(), 0; !isMain && time.Since(began) < mainThreadTimeout; nap(betweenTries) {
		main, _ := readStatus(t.process.pid)
		if main.signals("ShdPnd")&main.accepted() == 0 || !main.isIn("RS") || chances == mostChances {
			return
		}
		ran, _ := lastRan(t.process.pid)
		if main.isIn("S") || before != 0 && ran != before {
			chances++
		}
		before = ran
	}
}
