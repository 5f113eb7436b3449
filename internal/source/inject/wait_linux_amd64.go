package inject

import "golang.org/x/sys/unix"

// What the kernel leaves in rax when it means to restart a system call.
const (
	restartAlways    = 513
	restartIfAllowed = 512
	restartUnhandled = 514 // unless a handler runs, which makes it EINTR
	restartRemainder = 516
)

// arrival is empty, because the registers of a stopped thread tell all.
type arrival struct{}

func lookBeforeStop(int) arrival { return arrival{} }

// noteWait also undoes the EINTR that the stop causes in epoll_wait and its like.
func (t *tracee) noteWait(bool) error {
	// An interrupted close has closed its descriptor all the same.
	if t.syscallError() != int64(unix.EINTR) || t.regs.Orig_rax == unix.SYS_CLOSE {
		return nil
	}
	code := int64(-restartUnhandled)
	t.regs.Rax = uint64(code)
	return unix.PtraceSetRegs(t.tid, &t.regs)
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
