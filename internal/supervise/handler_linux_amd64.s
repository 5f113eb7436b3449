#include "textflag.h"

// The kernel calls this as a C function, with the siginfo in SI.
TEXT handler<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ ·signalPipe(SB), DI
	MOVQ $128, DX
	MOVQ $1, AX // write
	SYSCALL
	RET

// func handlerAddress() uintptr
TEXT ·handlerAddress(SB), NOSPLIT, $0-8
	LEAQ handler<>(SB), AX
	MOVQ AX, ret+0(FP)
	RET
