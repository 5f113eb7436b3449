package inject

import "golang.org/x/sys/unix"

// What the kernel leaves in rax when it means to restart a system call.
const (
	restartAlways    = 513
	restartIfAllowed = 512
	restartUnhandled = 514 // unless a handler runs, which makes it EINTR
	restartRemainder = 516
)

const (
	sysEpollWait = unix.SYS_EPOLL_WAIT
	// A running thread can be stopped at any time, since the registers tell all about a call that it enters.
	quietBeforeStop = 0
)

var olderPlainWaits = []uint64{unix.SYS_POLL, unix.SYS_SELECT, unix.SYS_PAUSE, unix.SYS_OPEN}

// noteCall finds the call that the stop interrupted. It undoes the EINTR of epoll_wait and its like.
func (t *tracee) noteCall() error {
	r := &t.regs
	if int64(r.Orig_rax) < 0 {
		return nil
	}
	t.call = systemCall{number: r.Orig_rax, sp: r.Rsp, pc: r.Rip}
	for i, register := range arguments(r) {
		t.call.arguments[i] = *register
	}
	switch result := syscallResult(r); -result {
	case restartAlways, restartIfAllowed, restartUnhandled, restartRemainder:
		t.isWaiting = true
	case int64(unix.EINTR):
		// An interrupted close has closed its descriptor all the same. After sigreturn no call is current.
		if t.call.number != unix.SYS_CLOSE {
			t.markInterrupted()
			return unix.PtraceSetRegs(t.tid, r)
		}
	default:
		t.remainder = t.findRemainder(result)
	}
	return nil
}

// markInterrupted makes regs those of a call that the kernel restarts, unless a handler runs.
func (t *tracee) markInterrupted() {
	code := int64(-restartUnhandled)
	t.regs.Rax, t.isWaiting = uint64(code), true
}

// restartsAfterHandler reports whether SA_RESTART applies to the wait.
func (t *tracee) restartsAfterHandler() bool { return syscallResult(&t.regs) == -restartIfAllowed }

// restoreThread does what the signal frame would, and better: the kernel resumes
// the interrupted system call with the rest of its timeout. The registers come
// last, so that the frame takes over if we are killed before that.
func (e *execution) restoreThread() {
	t := e.thread
	if _, err := t.transfer(unix.PTRACE_SETREGSET, unix.NT_X86_XSTATE, e.vectors); err != nil {
		return
	}
	// The kernel restarts a call only on its way through a stop or a signal.
	if unix.PtraceInterrupt(t.tid) == nil && t.setMask(t.mask) == nil && unix.PtraceSetRegs(t.tid, &t.regs) == nil {
		t.isOnItsOwn = false
	}
}

// endWait delivers a signal as if it had come during the call, and reports that the thread is free.
func (t *tracee) endWait(signal unix.Signal) bool {
	_ = unix.PtraceSetRegs(t.tid, &t.regs)
	_ = ptraceValue(unix.PTRACE_DETACH, t.tid, int(signal))
	return true
}

func (*tracee) atEntry() {}

// replaceSyscall changes the call that the thread is entering.
func (t *tracee) replaceSyscall(number uint64) {
	var regs unix.PtraceRegs
	if unix.PtraceGetRegs(t.tid, &regs) == nil {
		regs.Orig_rax = number
		_ = unix.PtraceSetRegs(t.tid, &regs)
	}
}
