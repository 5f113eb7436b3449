#include "go_asm.h"
#include "textflag.h"

#define SYS_close 57
#define SYS_write 64
#define SYS_tgkill 131
#define SYS_rt_sigaction 134
#define SYS_rt_sigpending 136
#define SYS_getpid 172
#define SYS_gettid 178
#define SYS_munmap 215
#define SYS_memfd_create 279
#define MFD_CLOEXEC 1

// bootstrap never runs here. It is copied into the target, so it may refer to no
// symbol. R19 points to its orders, and R30 to the instructions of sigreturn.
TEXT bootstrap<>(SB), NOSPLIT|NOFRAME, $0
	MOVD R30, R24
	MOVD R7, R25 // A tracer cannot set R7 at a system call's stop, so it must be right by then.
	MOVD orders_ErrnoLocation(R19), R9
	CALL (R9)
	MOVD R0, R20
	MOVW (R20), R21

	MOVD orders_Function(R19), R9
	MOVD orders_Path(R19), R0
	CBZ  R0, invoke
	MOVD $-1, R23 // the copy's descriptor
	MOVD orders_ImageBytes(R19), R2
	CBZ  R2, load

	MOVD orders_Name(R19), R0
	MOVD $MFD_CLOEXEC, R1
	MOVD $SYS_memfd_create, R8
	SVC
	TBNZ $63, R0, finish
	MOVD R0, R23
	MOVD orders_Image(R19), R1
	MOVD $SYS_write, R8
	SVC
	MOVD $const_shortWrite, R22
	CMP  R0, R2
	BNE  close

	// The path ends in slashes, the last of which give way to the descriptor's number.
	MOVD R23, R0
	MOVD orders_PathEnd(R19), R1
	MOVD $10, R2

digit:
	UDIV   R2, R0, R3
	MUL    R2, R3, R4
	SUB    R4, R0
	ADD    $'0', R0
	MOVB.W R0, -1(R1)
	MOVD   R3, R0
	CBNZ   R0, digit

load:
	MOVD orders_Path(R19), R0
	MOVD orders_DlopenMode(R19), R1
	MOVD orders_Dlopen(R19), R9
	CALL (R9)
	MOVD R0, orders_Handle(R19)
	MOVD $const_notLoaded, R22
	CBNZ R0, close
	MOVD orders_Dlerror(R19), R9
	CBZ  R9, close
	CALL (R9)
	MOVD R0, orders_Complaint(R19)

close:
	MOVD R23, R0
	MOVD $SYS_close, R8
	SVC
	MOVD R22, R0
	MOVD orders_Handle(R19), R1
	CBZ  R1, finish
	MOVD (R1), R9 // A handle starts with the library's base address.
	MOVD orders_Function(R19), R1
	ADD  R1, R9

invoke:
	MOVD $1, R0
	MOVD R0, orders_Called(R19)
	MOVD orders_Argument(R19), R0
	CALL (R9)

finish:
	MOVD R0, orders_Result(R19)
	MOVW R21, (R20)

	// This stops the thread if the tracer is still there, and is ignored if not.
	MOVD $SYS_gettid, R8
	SVC
	MOVD R0, R1
	MOVD $SYS_getpid, R8
	SVC
	MOVD orders_DoneSignal(R19), R2
	MOVD $SYS_tgkill, R8
	SVC

	MOVD orders_Result(R19), R0
	TBNZ $63, R0, signals
	MOVD $SYS_close, R8
	SVC

signals: // With no tracer left, a signal that came meanwhile must still end the thread's wait.
	MOVD orders_Wakers(R19), R22
	CBZ  R22, vanish
	ADD  $orders_Pending, R19, R0
	MOVD $8, R1
	MOVD $SYS_rt_sigpending, R8
	SVC
	MOVD orders_Pending(R19), R0
	AND  R22, R0
	CBZ  R0, vanish
	RBIT R0, R0
	CLZ  R0, R0
	ADD  $1, R0
	MOVD $0, R1
	ADD  $orders_Handler, R19, R2
	MOVD $8, R3
	MOVD $SYS_rt_sigaction, R8
	SVC
	MOVD orders_HandlerFlags(R19), R0
	MOVD orders_RestartFlag(R19), R1
	AND  R1, R0
	CBNZ R0, vanish
	MOVD orders_InterruptedFrame(R19), R0
	MOVD R0, orders_Frame(R19)

vanish: // libc's instructions unmap these, and return into the signal frame.
	MOVD orders_Scratch(R19), R0
	MOVD orders_ScratchBytes(R19), R1
	MOVD orders_Syscall(R19), R9
	MOVD orders_Frame(R19), R2
	MOVD R2, RSP
	MOVD R24, R30
	MOVD R25, R7
	MOVD $SYS_munmap, R8
	WORD $0xd65f0120 // ret x9: unlike a jump, it needs no landing pad

// func copyBootstrap(to *[bootstrapBytes]byte)
TEXT ·copyBootstrap(SB), NOSPLIT, $0-8
	MOVD to+0(FP), R0
	MOVD $bootstrap<>(SB), R1
	MOVD $const_bootstrapBytes, R2

next:
	MOVD.P 8(R1), R3
	MOVD.P R3, 8(R0)
	SUB    $8, R2
	CBNZ   R2, next
	RET
