//go:build amd64 || arm64

package inject

import (
	"encoding/binary"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/symbol/unwind"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	errInLibrary  = notNow("it stayed inside libc or its allocator")
	errInCallback = notNow("it stayed in a fork handler, an allocator's hook or another callback that runs under a lock")
	errInLoader   = notNow("it kept loading libraries")
	errInHandler  = notNow("it stayed in a signal handler")
	errInSequence = notNow("it stayed in a restartable sequence")
	errOddStack   = notNow("it stayed on the stack of a coroutine, or on a full one")

	// stackNeeded is room for the saved registers and for dlopen.
	stackNeeded = 48 << 10
	// stackSearched is how deep a signal handler's frames are taken to go.
	stackSearched = 128 << 10
)

// checkSafePoint returns nil if the thread can hold no lock of the allocator or
// the loader. Locks that other threads hold do no harm, since those keep running.
func (p *process) checkSafePoint(t *tracee) error {
	waitsForOthers := t.remainder != nil || t.isWaiting && t.call.isWait() && !p.waitsForInnerLock(t.call)
	if p.isGuarded(t.regs.PC()) && !waitsForOthers || t.seen.status["Name"] == "jemalloc_bg_thd" {
		return errInLibrary
	}
	if t.isInRestartableSequence() {
		return errInSequence
	}
	// Code from a library that came after the mappings were read has not been judged.
	if target.MappingAt(p.maps, t.regs.PC()) == nil {
		return errInLoader
	}
	var changing int32
	if p.loaderState != 0 && (!p.read(p.loaderState, &changing) || changing != 0) {
		return errInLoader
	}
	sp := stackPointer(&t.regs)
	top, ok := p.stackTop(t)
	if !ok {
		return errOddStack
	}
	stack := make([]byte, min(top-sp, stackSearched))
	if _, err := p.memory.ReadAt(stack, int64(sp)); err != nil {
		return errThreadEnded
	}
	if p.hasRiskyHandler(stack[-sp%8:], t.mask) {
		return errInHandler
	}
	if p.hasLockerOnStack(t, stack) {
		return errInCallback
	}
	return nil
}

// hasLockerOnStack looks for a caller that holds a lock. The stack also has addresses left by calls that
// have returned. Those are told apart by unwinding. Where that fails, only a thread that waits is trusted.
func (p *process) hasLockerOnStack(t *tracee, stack []byte) bool {
	isLocker := func(returnAddress uint64) bool { return anyHolds(p.lockers, unwind.CodeAddress(returnAddress)-1) }
	innermost, outermostSuspect := innermostFrame(&t.regs), uint64(0)
	if isLocker(innermost.Link) {
		outermostSuspect = innermost.SP
	}
	for at := -innermost.SP % 8; at+8 <= uint64(len(stack)); at += 8 {
		if isLocker(binary.LittleEndian.Uint64(stack[at:])) {
			outermostSuspect = innermost.SP + at
		}
	}
	if outermostSuspect == 0 {
		return false
	}
	frames, isWhole := unwind.Process{Machine: machine, Memory: p.memory, Index: p.unwindIndex}.Walk(innermost)
	return slices.ContainsFunc(frames, func(f unwind.Frame) bool { return isLocker(f.PC) }) ||
		!isWhole && !t.isWaiting && outermostSuspect >= frames[len(frames)-1].SP
}

func (p *process) unwindIndex(pc uint64) uint64 {
	for _, m := range p.modules {
		if anyHolds(m.code, pc) {
			return m.unwindIndex
		}
	}
	return 0
}

// waitsForInnerLock tells libc's plain locks, which it may take while it holds
// another, from conditions, joins and semaphores, by the value waited on.
func (p *process) waitsForInnerLock(c systemCall) bool {
	const futexWait, operationBits, contended = 0, 0x7f, 2
	operation, value := c.arguments[1], c.arguments[2]
	if c.number != unix.SYS_FUTEX || operation&operationBits != futexWait || p.barrier.holds(c.pc) {
		return false
	}
	if p.isMusl {
		return int32(value) < -1
	}
	return int32(value) == contended
}

// isInRestartableSequence reports whether the thread is in code that the kernel aborts if it is
// interrupted, which it cannot do once the thread has been sent elsewhere.
func (t *tracee) isInRestartableSequence() bool {
	const currentAt = 8 // rseq_cs in struct rseq
	var area struct{ Address, _, _ uint64 }
	var current uint64
	var sequence struct{ _, Start, Length uint64 }
	_, err := ptrace(unix.PTRACE_GET_RSEQ_CONFIGURATION, t.tid, unsafe.Sizeof(area), unsafe.Pointer(&area))
	return err == nil && area.Address != 0 && t.process.read(area.Address+currentAt, &current) && current != 0 &&
		t.process.read(current, &sequence) && t.regs.PC()-sequence.Start < sequence.Length
}

// stackTop returns the top of the thread's stack, if that is the one it was born with. Below any
// other there may be someone's data.
func (p *process) stackTop(t *tracee) (top uint64, ok bool) {
	sp, control := stackPointer(&t.regs), t.threadPointer()
	m := target.MappingAt(p.maps, sp)
	switch {
	case m == nil:
		return 0, false
	case m.Path == "[stack]":
		var limit unix.Rlimit
		_ = unix.Prlimit(p.pid, unix.RLIMIT_STACK, nil, &limit)
		return m.End(), limit.Cur == 0 || m.End()-sp+stackNeeded <= limit.Cur
	case t.tid == p.pid && !p.forked:
		return 0, false
	}
	// glibc and musl both keep a thread's control block just above its stack.
	return control, sp < control && control < m.End() && sp-m.Start >= stackNeeded
}

// hasRiskyHandler looks for the frame of a signal that interrupted guarded code.
func (p *process) hasRiskyHandler(stack []byte, mask uint64) bool {
	for ; len(stack) >= signalFrameBytes; stack = stack[8:] {
		if !p.startsSignalFrame(stack) {
			continue
		}
		var frame signalFrame
		_, _ = binary.Decode(stack, binary.LittleEndian, &frame)
		// A handler runs with more signals blocked than what it interrupted.
		hasReturned := p.trustsMasks && mask&^frame.Mask == 0
		if frame.Link == 0 && p.isGuarded(frame.pc()) && !p.endedWait(&frame) && !hasReturned {
			return true
		}
	}
	return false
}
