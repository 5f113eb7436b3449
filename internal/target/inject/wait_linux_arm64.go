package inject

import (
	"encoding/binary"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const (
	sysEpollWait = ^uint64(0) // there is only epoll_pwait
	// By the time a thread stops, the kernel has overwritten the first argument of a call that it will not
	// restart. So a running thread is stopped only if it has not slept for this long, and is unlikely to.
	quietBeforeStop = 2 * time.Millisecond
)

var olderPlainWaits []uint64

// remainder is never found here, for want of the call's descriptor.
type remainder struct{}

func (*tracee) continueTransfer() {}

// noteCall finds the call that the stop interrupted, which must be the one that /proc showed. It undoes
// the EINTR of epoll_pwait and its like.
func (t *tracee) noteCall() error {
	r, c := &t.regs, t.seen.call
	if r.Sp != c.sp || syscallNumber(r) != c.number || !slices.Equal(r.Regs[1:6], c.arguments[1:]) {
		return nil
	}
	if r.Pc == c.pc && syscallResult(r) == -int64(unix.EINTR) {
		// epoll_pwait's own mask must not let a signal in before the call is made again.
		if err := t.setMask(t.mask); err != nil {
			return err
		}
		r.Regs[0], r.Pc = c.arguments[0], r.Pc-instructionBytes
		if err := unix.PtraceSetRegs(t.tid, r); err != nil {
			return err
		}
	}
	if r.Pc == c.pc-instructionBytes && r.Regs[0] == c.arguments[0] {
		t.call, t.isWaiting = c, true
	}
	return nil
}

// kernelKeepsDeadline reports whether the wait has a relative timeout, whose rest restart_syscall knows.
func (t *tracee) kernelKeepsDeadline() bool {
	const futexWait, operationBits = 0, 0x7f
	switch c := t.call; c.number {
	case unix.SYS_NANOSLEEP:
		return true
	case unix.SYS_CLOCK_NANOSLEEP:
		return c.arguments[1]&unix.TIMER_ABSTIME == 0
	case unix.SYS_FUTEX:
		return c.arguments[1]&operationBits == futexWait && c.arguments[3] != 0
	}
	return false
}

// restartsAfterHandler reports whether SA_RESTART applies to the wait.
func (t *tracee) restartsAfterHandler() bool {
	_, isTimed := timeoutArguments[t.call.number]
	if t.call.number == unix.SYS_FUTEX {
		return t.call.arguments[3] == 0
	}
	return !isTimed && !slices.Contains([]uint64{
		unix.SYS_PPOLL, unix.SYS_PSELECT6, unix.SYS_NANOSLEEP, unix.SYS_CLOCK_NANOSLEEP, unix.SYS_RESTART_SYSCALL,
		unix.SYS_RT_SIGSUSPEND, unix.SYS_MSGRCV, unix.SYS_MSGSND, unix.SYS_SEMOP,
	}, t.call.number)
}

// restoreThread does what the signal frame would, and better: a wait keeps the rest of
// its timeout. The registers come last, so that the frame takes over if we are killed before that.
func (e *execution) restoreThread() {
	t := e.thread
	if t.kernelKeepsDeadline() {
		t.regs.Regs[syscallRegister] = unix.SYS_RESTART_SYSCALL
	}
	if _, err := t.transfer(unix.PTRACE_SETREGSET, setVectors, e.vectors); err != nil {
		return
	}
	// Signals that came meanwhile stay blocked, and so in their order, until the thread is back in the call.
	now, _ := readStatus(t.tid)
	pending := (now.signals("SigPnd") | now.signals("ShdPnd")) & t.caught
	if t.setMask(t.mask|pending) == nil && unix.PtraceSetRegs(t.tid, &t.regs) == nil {
		t.isOnItsOwn = false
	}
}

// endWait holds a signal back until the thread is in the call, which it then ends. The kernel queues
// a signal again if it is blocked by the time that it is delivered.
func (t *tracee) endWait(unix.Signal) bool {
	_ = t.setMask(t.mask | t.caught)
	return false
}

func (t *tracee) atEntry() { _ = t.setMask(t.mask) }

// replaceSyscall changes the call that the thread is entering.
func (t *tracee) replaceSyscall(number uint64) {
	_, _ = t.transfer(unix.PTRACE_SETREGSET, setSyscallNumber, binary.LittleEndian.AppendUint32(nil, uint32(number)))
}
