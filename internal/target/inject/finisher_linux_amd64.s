#include "go_asm.h"
#include "textflag.h"

#define SYS_munmap 11

// finisher never runs here. It is copied into the target, where it makes the rest of a
// transfer. BX points to its orders, and their signal frame holds what was moved before.
TEXT finisher<>(SB), NOSPLIT|NOFRAME, $0
	SYSCALL
	MOVQ  orders_Frame(BX), R8
	TESTQ AX, AX
	JS    vanish
	ADDQ  AX, const_frameResult(R8)

vanish: // libc's instructions unmap these, and return into the signal frame.
	MOVQ orders_Scratch(BX), DI
	MOVQ orders_ScratchBytes(BX), SI
	MOVQ orders_Syscall(BX), CX
	MOVQ R8, SP
	MOVL $SYS_munmap, AX
	JMP  CX

// func copyFinisher(to *[finisherBytes]byte)
TEXT ·copyFinisher(SB), NOSPLIT, $0-8
	MOVQ to+0(FP), DI
	LEAQ finisher<>(SB), SI
	MOVL $const_finisherBytes, CX
	REP; MOVSB
	RET
