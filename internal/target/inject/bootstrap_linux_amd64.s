#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_close 3
#define SYS_munmap 11
#define SYS_rt_sigaction 13
#define SYS_getpid 39
#define SYS_rt_sigpending 127
#define SYS_gettid 186
#define SYS_tgkill 234
#define SYS_memfd_create 319
#define MFD_CLOEXEC 1

// bootstrap never runs here. It is copied into the target, so it may refer to no
// symbol. BX points to its orders, and the stack is aligned for a call.
TEXT bootstrap<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ orders_ErrnoLocation(BX), AX
	CALL AX
	MOVQ AX, R12
	MOVL (R12), R13

	MOVQ  orders_Function(BX), AX
	CMPQ  orders_Path(BX), $0
	JEQ   invoke
	MOVQ  $-1, R15 // the copy's descriptor
	CMPQ  orders_ImageBytes(BX), $0
	JEQ   load

	MOVQ  orders_Name(BX), DI
	MOVL  $MFD_CLOEXEC, SI
	MOVL  $SYS_memfd_create, AX
	SYSCALL
	TESTQ AX, AX
	JS    finish
	MOVQ  AX, R15
	MOVQ  AX, DI
	MOVQ  orders_Image(BX), SI
	MOVQ  orders_ImageBytes(BX), DX
	MOVL  $SYS_write, AX
	SYSCALL
	CMPQ  AX, DX
	JEQ   spell
	MOVQ  $const_shortWrite, R14
	JMP   close

spell: // The path ends in slashes, the last of which give way to the descriptor's number.
	MOVQ  R15, AX
	MOVQ  orders_PathEnd(BX), DI
	MOVL  $10, CX

digit:
	XORL  DX, DX
	DIVQ  CX
	ADDL  $'0', DX
	DECQ  DI
	MOVB  DX, (DI)
	TESTQ AX, AX
	JNE   digit

load:
	MOVQ  orders_Path(BX), DI
	MOVQ  orders_DlopenMode(BX), SI
	MOVQ  orders_Dlopen(BX), AX
	CALL  AX
	MOVQ  AX, orders_Handle(BX)
	MOVQ  $const_notLoaded, R14
	TESTQ AX, AX
	JNE   close
	MOVQ  orders_Dlerror(BX), AX
	TESTQ AX, AX
	JEQ   close
	CALL  AX
	MOVQ  AX, orders_Complaint(BX)

close:
	MOVQ  R15, DI
	MOVL  $SYS_close, AX
	SYSCALL
	MOVQ  R14, AX
	MOVQ  orders_Handle(BX), CX
	TESTQ CX, CX
	JEQ   finish
	MOVQ  (CX), AX // A handle starts with the library's base address.
	ADDQ  orders_Function(BX), AX

invoke:
	MOVQ $1, orders_Called(BX)
	MOVQ orders_Argument(BX), DI
	CALL AX

finish:
	MOVQ AX, orders_Result(BX)
	MOVL R13, (R12)

	// This stops the thread if the tracer is still there, and is ignored if not.
	MOVL $SYS_gettid, AX
	SYSCALL
	MOVQ AX, SI
	MOVL $SYS_getpid, AX
	SYSCALL
	MOVQ AX, DI
	MOVQ orders_DoneSignal(BX), DX
	MOVL $SYS_tgkill, AX
	SYSCALL

	MOVQ  orders_Result(BX), DI
	TESTQ DI, DI
	JS    signals
	MOVL  $SYS_close, AX
	SYSCALL

signals: // With no tracer left, a signal that came meanwhile must still end the thread's wait.
	CMPQ  orders_Wakers(BX), $0
	JEQ   vanish
	LEAQ  orders_Pending(BX), DI
	MOVL  $8, SI
	MOVL  $SYS_rt_sigpending, AX
	SYSCALL
	MOVQ  orders_Pending(BX), DI
	ANDQ  orders_Wakers(BX), DI
	JEQ   vanish
	BSFQ  DI, DI
	INCL  DI
	XORL  SI, SI
	LEAQ  orders_Handler(BX), DX
	MOVL  $8, R10
	MOVL  $SYS_rt_sigaction, AX
	SYSCALL
	MOVQ  orders_HandlerFlags(BX), AX
	ANDQ  orders_RestartFlag(BX), AX
	JNE   vanish
	MOVQ  orders_InterruptedFrame(BX), AX
	MOVQ  AX, orders_Frame(BX)

vanish: // libc's instructions unmap these, and return into the signal frame.
	MOVQ orders_Scratch(BX), DI
	MOVQ orders_ScratchBytes(BX), SI
	MOVQ orders_Syscall(BX), CX
	MOVQ orders_Frame(BX), SP
	MOVL $SYS_munmap, AX
	JMP  CX

// func copyBootstrap(to *[bootstrapBytes]byte)
TEXT ·copyBootstrap(SB), NOSPLIT, $0-8
	MOVQ to+0(FP), DI
	LEAQ bootstrap<>(SB), SI
	MOVL $const_bootstrapBytes, CX
	REP; MOVSB
	RET
