//go:build amd64 || arm64

package inject

import (
	"encoding/binary"

	"golang.org/x/sys/unix"
)

const (
	errInLibrary = notNow("it stayed inside libc or its allocator")
	errInLoader  = notNow("it kept loading libraries")
	errInHandler = notNow("it stayed in a signal handler")
	errOddStack  = notNow("it stayed on the stack of a coroutine, or on a full one")

	// stackNeeded is room for the saved registers and for dlopen.
	stackNeeded = 48 << 10
	// stackSearched is how deep a signal handler's frames are taken to go.
	stackSearched = 128 << 10
)

// checkSafePoint returns nil if the thread can hold no lock of the allocator or
// the loader. Locks that other threads hold do no harm, since those keep running.
func (p *process) checkSafePoint(t *tracee) error {
	if p.isGuarded(t.regs.PC()) && (!t.wasWaiting() || p.waitsForInnerLock(&t.regs)) {
		return errInLibrary
	}
	// Code from a library that came after the survey has not been judged.
	if p.mappingAt(t.regs.PC()) == nil {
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
	return nil
}

// waitsForInnerLock tells libc's plain locks, which it may take while it holds
// another, from conditions, joins and semaphores, by the value waited on.
func (p *process) waitsForInnerLock(regs *unix.PtraceRegs) bool {
	const futexWait, operationBits, contended = 0, 0x7f, 2
	operation, value := futexArguments(regs)
	if syscallNumber(regs) != unix.SYS_FUTEX || operation&operationBits != futexWait {
		return false
	}
	if p.isMusl {
		return int32(value) < -1
	}
	return int32(value) == contended
}

// stackTop accepts only the stack that the thread was born with. Below any other
// there may be someone's data.
func (p *process) stackTop(t *tracee) (top uint64, ok bool) {
	sp, control := stackPointer(&t.regs), t.threadPointer()
	m := p.mappingAt(sp)
	switch {
	case m == nil:
		return 0, false
	case m.Path == "[stack]":
		return m.End(), true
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
