// Package unwind walks the stack of a stopped thread by the .eh_frame tables in its process's memory.
// It follows the rules that compilers emit for ordinary functions, and stops at any other.
package unwind

import (
	"debug/elf"
	"io"

	"github.com/memcensus/memcensus/internal/symbol/elffile"
)

// maxFrames bounds the walk of a stack that is corrupt.
const maxFrames = 4096

// Frame holds the registers that a walk needs. Link is arm64's link register.
type Frame struct{ PC, SP, FP, Link uint64 }

// Process is what a walk reads.
type Process struct {
	Machine elf.Machine
	Memory  io.ReaderAt
	// Index returns the address of .eh_frame_hdr in the module that holds some code, or 0.
	Index func(pc uint64) uint64
}

// CodeAddress strips a return address of arm64's pointer signature.
func CodeAddress(word uint64) uint64 { return word & (1<<48 - 1) }

// Walk returns a frame and its callers. isWhole tells that the last is the thread's outermost.
func (p Process) Walk(frame Frame) (frames []Frame, isWhole bool) {
	stackRegister, frameRegister := uint64(7), uint64(6)
	if p.Machine == elf.EM_AARCH64 {
		stackRegister, frameRegister = 31, 29
	}
	// A return address may lie just past its function.
	for pc := frame.PC; ; pc = frame.PC - 1 {
		frames = append(frames, frame)
		rules, ok := findRules(p.Memory, p.Index(pc), pc, frameRegister)
		if !ok || len(frames) == maxFrames {
			return frames, false
		}
		if rules.returnAddress.kind == undefined {
			return frames, true
		}
		var caller Frame
		switch {
		case rules.base == stackRegister:
			caller.SP = frame.SP + uint64(rules.offset)
		case rules.base == frameRegister && frame.FP != 0:
			caller.SP = frame.FP + uint64(rules.offset)
		}
		caller.PC = CodeAddress(p.restore(rules.returnAddress, caller.SP, frame.Link))
		caller.FP = p.restore(rules.framePointer, caller.SP, frame.FP)
		if caller.SP < frame.SP || caller.PC == 0 {
			return frames, false
		}
		frame = caller
	}
}

// restore returns the value that a register has in the caller, or 0 if that is not known.
func (p Process) restore(r rule, callerSP, present uint64) uint64 {
	switch r.kind {
	case unchanged:
		return present
	case saved:
		return elffile.InMemory(p.Memory, callerSP+uint64(r.offset)).Word()
	}
	return 0
}
