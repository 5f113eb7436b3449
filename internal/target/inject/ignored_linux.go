//go:build amd64 || arm64

package inject

import "golang.org/x/sys/unix"

const ignoredByDefault = 1<<(unix.SIGCHLD-1) | 1<<(unix.SIGCONT-1) | 1<<(unix.SIGURG-1) | 1<<(unix.SIGWINCH-1)

// ignored returns the signals that the kernel drops, unless the thread is traced.
func (s status) ignored() uint64 { return s.signals("SigIgn") | ignoredByDefault&^s.signals("SigCgt") }

// shieldEpoll is for a thread at the entry of its wait. It stays traced for some microseconds more, and
// even an ignored signal would end an epoll_wait then. If such signals have been coming, that call
// becomes an epoll_pwait that blocks them. With other threads, one of them might install a handler meanwhile.
func (t *tracee) shieldEpoll() {
	const maskAt, maskBytesAt = 4, 5
	c := t.call
	if c.number != sysEpollWait && c.number != unix.SYS_EPOLL_PWAIT && c.number != unix.SYS_EPOLL_PWAIT2 {
		return
	}
	now, _ := readStatus(t.tid)
	if (t.delivered|now.signals("SigPnd")|now.signals("ShdPnd"))&now.ignored() == 0 || now["Threads"] != "1" ||
		!anyHolds(t.process.libcCode, c.pc) || c.number == sysEpollWait && t.mayBePunished(unix.SYS_EPOLL_PWAIT) {
		return
	}
	mask, address := t.mask, c.sp-redZone-argumentBytes
	if c.number != sysEpollWait && c.arguments[maskAt] != 0 && !t.process.read(c.arguments[maskAt], &mask) {
		return
	}
	var regs unix.PtraceRegs
	if t.process.write(address, encode(mask|now.ignored())) != nil || unix.PtraceGetRegs(t.tid, &regs) != nil {
		return
	}
	*arguments(&regs)[maskAt], *arguments(&regs)[maskBytesAt] = address, 8
	if unix.PtraceSetRegs(t.tid, &regs) == nil && c.number == sysEpollWait {
		t.replaceSyscall(unix.SYS_EPOLL_PWAIT)
	}
}
