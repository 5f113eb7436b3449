//go:build amd64 || arm64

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

var errTimeout = errors.New("timed out")

// tracee is a thread in a ptrace stop, with the state in which it was found.
type tracee struct {
	tid  int
	regs unix.PtraceRegs
	mask uint64
	arrival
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
	t := &tracee{tid: tid, arrival: lookBeforeStop(tid)}
	_ = unix.PtraceInterrupt(tid) // if it has ended, the wait says so
	stop, err := t.wait(time.Now().Add(patience))
	if errors.Is(err, errTimeout) {
		return nil, fmt.Errorf("it did not stop within %v, so it is frozen or waits for a device; try again when it runs", patience)
	}
	if err != nil || t.readState(isEvent(stop) && stop.StopSignal() == unix.SIGTRAP) != nil {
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

func (t *tracee) readState(isOurStop bool) error {
	if err := unix.PtraceGetRegs(t.tid, &t.regs); err != nil {
		return err
	}
	if _, err := ptrace(unix.PTRACE_GETSIGMASK, t.tid, unsafe.Sizeof(t.mask), unsafe.Pointer(&t.mask)); err != nil {
		return err
	}
	return t.noteWait(isOurStop)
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
		return signal == syscallStop && syscallNumber(&regs) == number && !isSyscallEntry(&regs)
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

// release fails for a thread that is running. The end of our own thread frees that one.
func (t *tracee) release() { _ = ptraceValue(unix.PTRACE_DETACH, t.tid, int(t.signal)) }
