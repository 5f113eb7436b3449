package inject

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/procfs"
)

// arrival is the system call that a thread slept in just before it was stopped. The
// registers do not tell: by then the kernel has moved back to a call that it will
// restart, and has overwritten the first argument of one that it will not.
type arrival struct {
	number    int64
	arguments [6]uint64
	sp, pc    uint64 // 0 if it was in none
	waiting   bool
}

func lookBeforeStop(tid int) arrival {
	text, _ := os.ReadFile(procfs.Path(tid, "syscall"))
	var call arrival
	a := &call.arguments
	if _, err := fmt.Sscan(string(text), &call.number, &a[0], &a[1], &a[2], &a[3], &a[4], &a[5], &call.sp, &call.pc); err != nil {
		return arrival{}
	}
	return call
}

// noteWait also undoes the EINTR that the stop causes in epoll_wait and its like.
func (t *tracee) noteWait(isOurStop bool) error {
	r := &t.regs
	if !isOurStop || r.Sp != t.sp || syscallNumber(r) != uint64(t.number) || !slices.Equal(r.Regs[1:6], t.arguments[1:]) {
		return nil
	}
	// An interrupted close has closed its descriptor all the same.
	if r.Pc == t.pc && syscallResult(r) == -int64(unix.EINTR) && t.number != unix.SYS_CLOSE && !t.hasSignal() {
		// epoll_pwait's own mask must not let a signal in before the call is made again.
		if err := t.setMask(t.mask); err != nil {
			return err
		}
		r.Regs[0], r.Pc = t.arguments[0], r.Pc-instructionBytes
		if err := unix.PtraceSetRegs(t.tid, r); err != nil {
			return err
		}
	}
	t.waiting = r.Pc == t.pc-instructionBytes && r.Regs[0] == t.arguments[0]
	return nil
}

// wasWaiting reports whether the stop woke the thread from a system call that is to be restarted.
func (t *tracee) wasWaiting() bool { return t.waiting }

// hasSignal reports whether a signal is pending that the thread's own mask lets in.
func (t *tracee) hasSignal() bool {
	s, _ := readStatus(t.tid)
	own, _ := strconv.ParseUint(s["SigPnd"], 16, 64)
	shared, _ := strconv.ParseUint(s["ShdPnd"], 16, 64)
	return (own|shared)&^t.mask != 0
}

// kernelKeepsDeadline reports whether the wait has a relative timeout, whose rest restart_syscall knows.
func (t *tracee) kernelKeepsDeadline() bool {
	const futexWait, operationBits = 0, 0x7f
	switch t.number {
	case unix.SYS_NANOSLEEP:
		return true
	case unix.SYS_CLOCK_NANOSLEEP:
		return t.arguments[1]&unix.TIMER_ABSTIME == 0
	case unix.SYS_FUTEX:
		return t.arguments[1]&operationBits == futexWait && t.arguments[3] != 0
	}
	return false
}

// restoreThread does what the signal frame would, and better: a wait keeps the rest of
// its timeout. The registers come last, so that the frame takes over if we are killed before that.
func (e *execution) restoreThread() {
	t, regs := e.thread, e.thread.regs
	if t.kernelKeepsDeadline() {
		regs.Regs[syscallRegister] = unix.SYS_RESTART_SYSCALL
	}
	if _, err := t.transfer(unix.PTRACE_SETREGSET, setVectors, e.vectors); err != nil {
		return
	}
	if t.signal == 0 && !t.hasSignal() {
		if t.setMask(t.mask) == nil {
			_ = unix.PtraceSetRegs(t.tid, &regs)
		}
		return
	}
	// A signal that came meanwhile must end the wait, so it is let in only once the thread is back in the call.
	if unix.PtraceSetRegs(t.tid, &regs) == nil {
		_ = t.runUntil(unix.PTRACE_SYSCALL, time.Now().Add(e.Patience), &regs, func(signal unix.Signal) bool { return signal == syscallStop })
	}
	_ = t.setMask(t.mask)
}
