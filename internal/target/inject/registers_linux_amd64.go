package inject

import (
	"debug/elf"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/symbol/unwind"
)

const (
	machine   = elf.EM_X86_64
	auditArch = unix.AUDIT_ARCH_X86_64
)

var olderSyscalls = map[string]int{
	"chmod": unix.SYS_CHMOD, "chown": unix.SYS_CHOWN, "open": unix.SYS_OPEN, "poll": unix.SYS_POLL,
	"rename": unix.SYS_RENAME, "unlink": unix.SYS_UNLINK,
}

var (
	syscallThenReturn = []byte{0x0f, 0x05, 0xc3}                          // syscall; ret
	sigreturnCode     = []byte{0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05} // mov $15, %rax; syscall
	shortSigreturn    = []byte{0xb8, 15, 0, 0, 0, 0x0f, 0x05}             // mov $15, %eax; syscall
)

func (p *process) findInstructions(libc *module) {
	p.syscall = libc.findCode(syscallThenReturn)
	p.sigreturn = libc.findCode(sigreturnCode)
	if p.sigreturn == 0 {
		p.sigreturn = libc.findCode(shortSigreturn)
	}
}

func stackPointer(regs *unix.PtraceRegs) uint64  { return regs.Rsp }
func syscallNumber(regs *unix.PtraceRegs) uint64 { return regs.Orig_rax }
func syscallResult(regs *unix.PtraceRegs) int64  { return int64(regs.Rax) }
func isSyscallEntry(regs *unix.PtraceRegs) bool  { return syscallResult(regs) == -int64(unix.ENOSYS) }

func innermostFrame(regs *unix.PtraceRegs) unwind.Frame {
	return unwind.Frame{PC: regs.Rip, SP: regs.Rsp, FP: regs.Rbp}
}

func arguments(r *unix.PtraceRegs) [6]*uint64 {
	return [...]*uint64{&r.Rdi, &r.Rsi, &r.Rdx, &r.R10, &r.R8, &r.R9}
}

func (t *tracee) threadPointer() uint64 { return t.regs.Fs_base }

func setOrders(regs *unix.PtraceRegs, address uint64) { regs.Rbx = address }

// setSyscall makes the last two of six arguments 0.
func setSyscall(regs *unix.PtraceRegs, number, a, b, c, d uint64) {
	regs.Rax, regs.Rdi, regs.Rsi, regs.Rdx, regs.R10, regs.R8, regs.R9 = number, a, b, c, d, 0, 0
}

func (*execution) aim(regs *unix.PtraceRegs, pc, sp uint64) {
	const directionFlag = 1 << 10
	regs.Rip, regs.Rsp, regs.Orig_rax = pc, sp, ^uint64(0)
	regs.Eflags &^= directionFlag
}
