package supervise

import "golang.org/x/sys/unix"

// handlerAddress is that of a signal handler that writes its siginfo to signalPipe.
func handlerAddress() uintptr

// execAgainCode calls execve, and exits with 126 if that returns. The path comes in x3,
// because the first exec has yet to put its result in x0.
var execAgainCode = []byte{
	0xe0, 0x03, 0x03, 0xaa, 0xa8, 0x1b, 0x80, 0xd2, 0x01, 0, 0, 0xd4, // mov x0, x3; mov x8, #SYS_execve; svc #0
	0xc0, 0x0f, 0x80, 0xd2, 0xc8, 0x0b, 0x80, 0xd2, 0x01, 0, 0, 0xd4, // mov x0, #126; mov x8, #SYS_exit_group; svc #0
}

func stackPointer(registers *unix.PtraceRegs) uint64 { return registers.Sp }

func setExecArguments(registers *unix.PtraceRegs, path, args, env uint64) {
	registers.Regs[3], registers.Regs[1], registers.Regs[2] = path, args, env
}
