package inject

import (
	"encoding/binary"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxVectorBytes = 16 << 10
	syscallBytes   = 2
)

// signalFrame is the kernel's rt_sigframe. Returning into it restores a thread.
type signalFrame struct {
	Return                                    uint64
	Flags, Link                               uint64
	AltStack, AltStackFlags, AltStackSize     uint64
	R8, R9, R10, R11, R12, R13, R14, R15      uint64
	Rdi, Rsi, Rbp, Rbx, Rdx, Rax, Rcx, Rsp    uint64
	Rip, Eflags                               uint64
	Cs, Gs, Fs, Ss                            uint16
	ErrorCode, TrapNumber, OldMask, FaultedAt uint64
	Vectors                                   uint64
	_                                         [8]uint64
	Mask                                      uint64
	_                                         [128]byte // siginfo
}

var signalFrameBytes = binary.Size(signalFrame{})

func (f *signalFrame) pc() uint64 { return f.Rip }

func (p *process) startsSignalFrame(stack []byte) bool {
	return binary.LittleEndian.Uint64(stack) == p.sigreturn
}

// endedWait reports whether the signal ended a wait, or came as it was unblocked.
func (*process) endedWait(f *signalFrame) bool {
	const maskBytes = 8
	afterSyscall := f.Rcx == f.Rip
	unblocked := f.Rax == 0 && f.Rdi <= unix.SIG_SETMASK && f.R10 == maskBytes
	return afterSyscall && (int64(f.Rax) == -int64(unix.EINTR) || unblocked)
}

// saveThread changes nothing but free stack.
func (e *execution) saveThread() (err error) {
	e.vectors, err = e.thread.transfer(unix.PTRACE_GETREGSET, unix.NT_X86_XSTATE, make([]byte, maxVectorBytes))
	if err != nil {
		return fmt.Errorf("its vector registers could not be saved (%w); %s", err, startProfiled)
	}
	vectorsAt := e.push(vectorsForFrame(e.vectors), 64)
	frame := newFrame(e.thread, e.sigreturn, vectorsAt)
	interrupted, result := frame, -int64(unix.EINTR)
	interrupted.Rax, interrupted.Rip = uint64(result), e.thread.regs.Rip
	e.orders.InterruptedFrame = e.push(encode(interrupted), 16)
	e.orders.Frame = e.push(encode(frame), 16)
	return e.flushStack()
}

// newFrame returns the frame that takes a thread back to where it was found.
func newFrame(t *tracee, sigreturn, vectorsAt uint64) signalFrame {
	const (
		hasXSaveAndStackSegment = 1 | 2 | 4
		// Invalid flags make sigreturn leave the alternate stack as it is.
		keepAltStack = 0xff
	)
	r := t.regs
	// sigreturn restarts nothing, so the system call is made anew.
	if t.isWaiting {
		r.Rax, r.Rip = r.Orig_rax, r.Rip-syscallBytes
	}
	return signalFrame{
		Return: sigreturn, Flags: hasXSaveAndStackSegment, AltStackFlags: keepAltStack,
		R8: r.R8, R9: r.R9, R10: r.R10, R11: r.R11, R12: r.R12, R13: r.R13, R14: r.R14, R15: r.R15,
		Rdi: r.Rdi, Rsi: r.Rsi, Rbp: r.Rbp, Rbx: r.Rbx, Rdx: r.Rdx, Rax: r.Rax, Rcx: r.Rcx, Rsp: r.Rsp,
		Rip: r.Rip, Eflags: r.Eflags, Cs: uint16(r.Cs), Ss: uint16(r.Ss),
		Vectors: vectorsAt, Mask: t.mask,
	}
}

// vectorsForFrame adds the marks without which sigreturn restores only SSE.
func vectorsForFrame(state []byte) []byte {
	const (
		softwareAt, inUseAt  = 464, 512
		firstMark, lastMark  = 0x46505853, 0x46505845
		tileData, tileDataAt = 1 << 18, 2816
	)
	order := binary.LittleEndian
	features, size := order.Uint64(state[softwareAt:]), len(state)
	// The kernel rejects room for AMX tiles in a thread that has never used them.
	if features&tileData != 0 && order.Uint64(state[inUseAt:])&tileData == 0 {
		size = tileDataAt
	}
	marked := append(slices.Clone(state), 0, 0, 0, 0)
	order.PutUint32(marked[softwareAt:], firstMark)
	order.PutUint32(marked[softwareAt+4:], uint32(size+4))
	order.PutUint64(marked[softwareAt+8:], features)
	order.PutUint32(marked[softwareAt+16:], uint32(size))
	order.PutUint32(marked[size:], lastMark)
	return marked
}
