// Package inject makes a running process load a library and call one function
// of it. It borrows one thread through ptrace, at a point where that thread can
// hold no lock that dlopen needs, while the others run on.
//
// The tracing is done by a helper process, which sees it through if the recorder is
// killed or suspended. The borrowed thread does not depend on the helper either. Its
// registers are first saved on its own stack as a signal frame, and all that it is given
// to do ends in the sigreturn of that frame. docs/attach.md has the limits.
package inject

import (
	"errors"
	"os"
	"time"
)

// Library is a shared library that needs no other.
type Library struct {
	Image []byte
	// Path is a file that holds Image. A process that sees another file there, or
	// none, gets a copy in memory.
	Path string
	// MuslImage, if there is one, is a build without initial-exec thread-local
	// variables, which musl's dlopen refuses.
	MuslImage []byte
}

// Call asks for `long Function(void *argument)`, which returns a descriptor to
// hand over, or a negative number. A process that has the function already loads
// nothing.
type Call struct {
	Library  Library
	Function string
	Argument []byte
	// Syscalls names those that the library will make, now or later.
	Syscalls []string
	// Timeout bounds the search for a safe point, and then the call.
	Timeout time.Duration
}

// Result is what the function left.
type Result struct {
	// File is the descriptor, which the process no longer has. If it is nil, Code
	// is what the function returned.
	File     *os.File
	Code     int
	Argument []byte
}

// ErrBorrowed reports a child of vfork, whose memory is its parent's.
var ErrBorrowed = errors.New("it shares the memory of its parent, so attach to the parent")
