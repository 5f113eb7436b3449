package model

import (
	"fmt"
	"path"
	"strconv"
)

// ProcessProfile is one heap's profile together with the process that it is from.
type ProcessProfile struct {
	Proc *ProcessInfo
	// Ended is true for the final profile of a process that no longer runs.
	Ended bool
	// Reserves is that of the heap's declaration.
	Reserves bool
	// Declared holds the declarations of its process, which tell a runtime's frames from the program's.
	Declared Heaps
	Profile
}

// CutName stands in for the outer frames that a cut stack lacks.
const CutName = "(cut)"

// Names returns the function at f and each one inlined into it, outermost first.
// Without a symbol the one name is "libfoo.so+0x1234", or "0x1234".
func (f *Frame) Names() []string {
	if len(f.Lines) == 0 {
		return []string{f.place()}
	}
	names := make([]string, len(f.Lines))
	for i, line := range f.Lines {
		names[i] = line.Function
		if names[i] == "" {
			names[i] = f.place()
		}
	}
	return names
}

// Place returns the file's own name and the line's number, as in "json.c:12". It is empty if either is unknown.
func (l Line) Place() string {
	if l.File == "" || l.Number <= 0 {
		return ""
	}
	return path.Base(l.File) + ":" + strconv.Itoa(l.Number)
}

func (f *Frame) place() string {
	if f.Module == nil || f.Module.Path == "" {
		return fmt.Sprintf("%#x", f.Address)
	}
	return fmt.Sprintf("%s+%#x", path.Base(f.Module.Path), f.Address)
}

// Names returns the names of all frames, outermost first, after CutName if the
// stack is cut. A nil stack has none.
func (s *Stack) Names() []string {
	if s == nil {
		return nil
	}
	names := make([]string, 0, len(s.Frames)+1)
	if s.Cut {
		names = append(names, CutName)
	}
	for _, frame := range s.Frames {
		names = append(names, frame.Names()...)
	}
	return names
}
