package supervise

import "golang.org/x/sys/unix"

// handlerAddress is that of a signal handler that writes its siginfo to signalPipe.
func handlerAddress() uintptr

// execAgainCode calls execve, and exits with 126 if that returns.
var execAgainCode = []byte{
	0xb8, 59, 0, 0, 0, 0x0f, 0x05, // mov $SYS_execve, %eax; syscall
	0xbf, 126, 0, 0, 0, 0xb8, 231, 0, 0, 0, 0x0f, 0x05, // mov $126, %edi; mov $SYS_exit_group, %eax; syscall
}

func stackPointer(registers *unix.PtraceRegs) uint64 { return registers.Rsp }

func setExecArguments(registers *unix.PtraceRegs, path, args, env uint64) {
	registers.Rdi, registers.Rsi, registers.Rdx = path, args, env
}
