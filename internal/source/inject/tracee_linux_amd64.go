package inject

import (
	"errors"
	"fmt"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	errThreadEnded = notNow("its threads kept ending")
	errSignalled   = notNow("it kept receiving signals")

	// syscallStop is SIGTRAP with the mark that keeps it from being delivered,
	// even if the tracer dies.
	syscallStop = unix.SIGTRAP | 0x80
)

// What the kernel leaves in rax when it means to restart a system call.
const (
	restartAlways    = 513
	restartIfAllowed = 512
	restartUnhandled = 514 // unless a handler runs, which makes it EINTR
	restartRemainder = 516
)

var errTimeout = errors.New("timed out")

// tracee is a thread in a ptrace stop, with the state in which it was found.
type tracee struct {
	tid  int
	regs unix.PtraceRegs
	mask uint64
	// signal is on its way to the thread, and goes on when the thread does.
	signal unix.Signal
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

// seize stops a thread, without a signal that the program could notice.
func seize(tid int, patience time.Duration) (*tracee, error) {
	if err := ptraceValue(unix.PTRACE_SEIZE, tid, unix.PTRACE_O_TRACESYSGOOD); errors.Is(err, unix.EPERM) {
		if err = explainDenial(tid); !errors.Is(err, ErrGone) {
			return nil, err
		}
		return nil, errThreadEnded
	} else if err != nil {
		return nil, errThreadEnded
	}
	t := &tracee{tid: tid}
	_ = unix.PtraceInterrupt(tid) // if it has ended, the wait says so
	stop, err := t.wait(time.Now().Add(patience))
	if errors.Is(err, errTimeout) {
		return nil, fmt.Errorf("it did not stop within %v, so it is frozen or waits for a device; try again when it runs", patience)
	}
	if err != nil || t.readState() != nil {
		return nil, errThreadEnded
	}
	switch {
	case !isEvent(stop):
		t.signal, err = stop.StopSignal(), errSignalled
	case stop.StopSignal() != unix.SIGTRAP:
		err = errStopped
	}
	if err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

func isEvent(stop unix.WaitStatus) bool { return stop>>16 != 0 }

// readState also undoes the EINTR that the stop causes in epoll_wait and its like.
func (t *tracee) readState() error {
	if err := unix.PtraceGetRegs(t.tid, &t.regs); err != nil {
		return err
	}
	// An interrupted close has closed its descriptor all the same.
	if t.syscallError() == int64(unix.EINTR) && t.regs.Orig_rax != unix.SYS_CLOSE {
		code := int64(-restartUnhandled)
		t.regs.Rax = uint64(code)
		if err := unix.PtraceSetRegs(t.tid, &t.regs); err != nil {
			return err
		}
	}
	_, err := ptrace(unix.PTRACE_GETSIGMASK, t.tid, unsafe.Sizeof(t.mask), unsafe.Pointer(&t.mask))
	return err
}

func (t *tracee) syscallError() int64 {
	if int64(t.regs.Orig_rax) < 0 {
		return 0
	}
	return -int64(t.regs.Rax)
}

// wasWaiting reports whether the stop woke the thread from a system call that is to be restarted.
func (t *tracee) wasWaiting() bool {
	switch t.syscallError() {
	case restartAlways, restartIfAllowed, restartUnhandled, restartRemainder:
		return true
	}
	return false
}

// wait returns the next stop. It polls, because wait4 has no time limit.
func (t *tracee) wait(deadline time.Time) (unix.WaitStatus, error) {
	for began := time.Now(); ; nap(min(time.Since(began)/16, time.Millisecond) + time.Microsecond) {
		var stop unix.WaitStatus
		tid, err := unix.Wait4(t.tid, &stop, unix.WALL|unix.WNOHANG, nil)
		switch {
		case err != nil || tid != 0 && !stop.Stopped():
			return 0, ErrGone
		case tid != 0:
			return stop, nil
		case time.Now().After(deadline):
			return 0, errTimeout
		}
	}
}

// runUntil resumes the thread with PTRACE_CONT or PTRACE_SYSCALL until it makes a
// stop that arrived accepts. It leaves the registers of that stop in regs.
func (t *tracee) runUntil(request int, deadline time.Time, regs *unix.PtraceRegs, arrived func(unix.Signal) bool) error {
	for deliver := unix.Signal(0); ; {
		if ptraceValue(request, t.tid, int(deliver)) != nil {
			return ErrGone
		}
		stop, err := t.wait(deadline)
		if err != nil {
			return err
		}
		if unix.PtraceGetRegs(t.tid, regs) != nil {
			return ErrGone
		}
		switch signal := stop.StopSignal(); {
		case isEvent(stop):
			deliver = 0 // if the process was told to stop, the thread joins it on release
		case arrived(signal):
			return nil
		case signal == syscallStop:
			deliver = 0
		case signal == doneSignal:
			deliver, t.signal = 0, signal
		default:
			deliver = signal
		}
	}
}

// finishSyscall runs the thread to the end of a system call, and returns its result.
func (t *tracee) finishSyscall(number uint64, deadline time.Time) (int64, error) {
	var regs unix.PtraceRegs
	err := t.runUntil(unix.PTRACE_SYSCALL, deadline, &regs, func(signal unix.Signal) bool {
		isEntry := int64(regs.Rax) == -int64(unix.ENOSYS)
		return signal == syscallStop && regs.Orig_rax == number && !isEntry
	})
	return int64(regs.Rax), err
}

func (t *tracee) setMask(mask uint64) error {
	_, err := ptrace(unix.PTRACE_SETSIGMASK, t.tid, unsafe.Sizeof(mask), unsafe.Pointer(&mask))
	return err
}

// transferVectors gets or sets the floating-point and vector registers, in the format of XSAVE.
func (t *tracee) transferVectors(request int, state []byte) ([]byte, error) {
	vector := unix.Iovec{Base: &state[0], Len: uint64(len(state))}
	_, err := ptrace(request, t.tid, unix.NT_X86_XSTATE, unsafe.Pointer(&vector))
	return state[:vector.Len], err
}

// release fails for a thread that is running. The end of our own thread frees that one.
func (t *tracee) release() { _ = ptraceValue(unix.PTRACE_DETACH, t.tid, int(t.signal)) }
