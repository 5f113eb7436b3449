package inject

import (
	"debug/elf"
	"encoding/binary"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/symbol/unwind"
)

const (
	machine   = elf.EM_AARCH64
	auditArch = unix.AUDIT_ARCH_AARCH64

	instructionBytes = 4
	moveToX8         = 0xd2800008 // with the value from bit 5 on
	supervisorCall   = 0xd4000001
	returnToX30      = 0xd65f03c0

	// The numbers of registers with a fixed use.
	directionRegister = 7 // at a system call's stop: 0 on the way in
	syscallRegister   = 8
	ordersRegister    = 19
	frameRegister     = 29
	linkRegister      = 30
)

// olderSyscalls has the calls that stand in for those that this architecture lacks.
var olderSyscalls = map[string]int{
	"chmod": unix.SYS_FCHMODAT, "chown": unix.SYS_FCHOWNAT, "open": unix.SYS_OPENAT, "poll": unix.SYS_PPOLL,
	"rename": unix.SYS_RENAMEAT, "unlink": unix.SYS_UNLINKAT,
}

// The kernel's sets of registers.
const (
	setVectors       = 2
	setThreadPointer = 0x401
	setSyscallNumber = 0x404
	setScalable      = 0x405
	setStreaming     = 0x40b
	setMatrix        = 0x40c
	setShadowStack   = 0x410
)

// findInstructions takes the system call of getpid, where no thread can be waiting. The
// kernel would take a jump to the place of a wait for its restart.
func (p *process) findInstructions(libc *module) {
	if getpid := libc.findCode(encode([]uint32{moveToX8 | unix.SYS_GETPID<<5, supervisorCall, returnToX30})); getpid != 0 {
		p.syscall = getpid + instructionBytes
	}
	for i := range p.maps {
		if m := &p.maps[i]; m.Path == "[vdso]" {
			vdso := module{process: p, code: []span{{m.Start, m.End()}}}
			p.sigreturn = vdso.findCode(encode([]uint32{moveToX8 | unix.SYS_RT_SIGRETURN<<5, supervisorCall}))
		}
	}
}

func stackPointer(regs *unix.PtraceRegs) uint64  { return regs.Sp }
func syscallNumber(regs *unix.PtraceRegs) uint64 { return regs.Regs[syscallRegister] }
func syscallResult(regs *unix.PtraceRegs) int64  { return int64(regs.Regs[0]) }
func isSyscallEntry(regs *unix.PtraceRegs) bool  { return regs.Regs[directionRegister] == 0 }

func innermostFrame(regs *unix.PtraceRegs) unwind.Frame {
	return unwind.Frame{PC: regs.Pc, SP: regs.Sp, FP: regs.Regs[frameRegister], Link: regs.Regs[linkRegister]}
}

func arguments(regs *unix.PtraceRegs) [6]*uint64 {
	r := &regs.Regs
	return [...]*uint64{&r[0], &r[1], &r[2], &r[3], &r[4], &r[5]}
}

// readSet returns the start of a set of registers, or zeros if the processor has none such.
func (t *tracee) readSet(set uintptr, size int) []byte {
	state := make([]byte, size)
	_, _ = t.transfer(unix.PTRACE_GETREGSET, set, state)
	return state
}

func (t *tracee) threadPointer() uint64 {
	return binary.LittleEndian.Uint64(t.readSet(setThreadPointer, 8))
}

func setOrders(regs *unix.PtraceRegs, address uint64) { regs.Regs[ordersRegister] = address }

// setSyscall makes the last two of six arguments 0.
func setSyscall(regs *unix.PtraceRegs, number, a, b, c, d uint64) {
	copy(regs.Regs[:], []uint64{a, b, c, d, 0, 0})
	regs.Regs[syscallRegister] = number
}

// aim makes a return lead into the signal frame.
func (e *execution) aim(regs *unix.PtraceRegs, pc, sp uint64) {
	const branchType = 3 << 10 // would demand a landing pad at pc
	regs.Pc, regs.Sp, regs.Regs[linkRegister] = pc, sp, e.sigreturn
	regs.Pstate &^= branchType
}
