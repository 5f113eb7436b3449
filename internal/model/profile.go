package model

import (
	"slices"
	"time"
)

// MmapHeap is the heap of a program's own mappings. Its counters have them whole, touched or
// not, and its samples say how much is resident. It is also the root of their owners' rows in the ledger.
const MmapHeap = "mmap"

// Profile holds cumulative counters for one heap of one process, so any two
// profiles of that heap can be subtracted.
type Profile struct {
	Heap string // "malloc", "mmap", "go", …
	// Interval is the mean number of bytes between samples, or 0 if every
	// allocation was recorded. The counters are already scaled up.
	Interval int64
	// Lost counts the events that did not reach the recorder.
	Lost    int64
	Samples []Sample
	// Lifetimes is the heap's whole history, in steps of Grain. A source that follows
	// single objects gives it with its last profile and with those asked for; in any
	// other, Grain is 0.
	Lifetimes []Lifetime
	Grain     time.Duration
}

// HasResident reports whether the resident bytes of any sample are known.
func (p *Profile) HasResident() bool {
	return slices.ContainsFunc(p.Samples, func(s Sample) bool { return s.Resident.IsKnown() })
}

// Sample holds the counters of one stack on one thread.
type Sample struct {
	Stack  *Stack
	Thread string
	Class  string
	Loader string // of Class
	// The lengths of the shortest and longest object seen, if Class is an array.
	MinLength, MaxLength Amount
	// Reported says how often providers counted these blocks: 0, 1, or 2 for more
	// than once. It is unknown where nobody checked. Reporters says who did,
	// joined by "; ".
	Reported  Amount
	Reporters string

	AllocatedBytes, AllocatedCount int64
	FreedBytes, FreedCount         int64
	// Resident is the process's share of the resident and swapped pages of the stack's mappings. Only
	// MmapHeap has it, and only where that was measured.
	Resident Amount
}

// LiveBytes returns the bytes allocated and not yet freed.
func (s *Sample) LiveBytes() int64 { return s.AllocatedBytes - s.FreedBytes }

// HeldBytes returns the memory that the sample is best known to take up: resident bytes, or else live ones.
func (s *Sample) HeldBytes() int64 { return s.Resident.Or(Known(s.LiveBytes())).OrZero() }

// LiveCount returns the blocks allocated and not yet freed.
func (s *Sample) LiveCount() int64 { return s.AllocatedCount - s.FreedCount }

// Add adds the counters of another sample, times a sign.
func (s *Sample) Add(other *Sample, sign int64) {
	s.AllocatedBytes += sign * other.AllocatedBytes
	s.AllocatedCount += sign * other.AllocatedCount
	s.FreedBytes += sign * other.FreedBytes
	s.FreedCount += sign * other.FreedCount
	if resident, known := other.Resident.Get(); known {
		s.Resident.Add(sign * resident)
	}
}

// Stack is a call stack. Writers intern stacks, frames and modules by pointer,
// so a source hands out the same pointer for the same thing in every dump, and
// keeps its samples in a stable order.
type Stack struct {
	Frames []*Frame // outermost first
	// Cut marks a stack whose outer frames could not be unwound.
	Cut bool
}

// FrameKind says what sort of code a frame is in.
type FrameKind uint8

// The kinds of frame.
const (
	// FrameNative is code that was compiled ahead of time. It is also the kind of a frame of which nothing is known.
	FrameNative FrameKind = iota
	// FrameManaged is a function that a virtual machine runs, whether it interprets it or has compiled it.
	FrameManaged
	// FrameGenerated is machine code that was made at run time, and whose function is not known.
	FrameGenerated
)

// Frame is one call in a stack.
type Frame struct {
	Kind   FrameKind
	Module *Module // nil for generated code, or if the runtime gave only names
	// Address lies inside the call instruction. With a module it is a virtual
	// address of that ELF file, so symbols can be found later.
	Address uint64
	// Lines has the function at Address, then each one inlined into it, outermost
	// first. It is empty if no symbol was found.
	Lines []Line
}

// Line is a place in a function.
type Line struct {
	Function string
	File     string
	Number   int
}

// Module is an executable or a library.
type Module struct {
	Path    string
	BuildID string // lower-case hex
	// Distribution is set for a stripped file that came with one, and is its ID in os-release, such as
	// "debian". DebugPackage is the package with the file's symbols as that system's installer takes it, if known.
	Distribution, DebugPackage string
}

// Departure holds the profiles of a process that no longer runs.
type Departure struct {
	Proc ProcessID
	// Final is true for the profiles as they stood at its end, and false for
	// those of the heap's peak.
	Final    bool
	Profiles []Profile
	Problems []Problem
}
