package procfs

import (
	"bytes"
	"errors"

	"github.com/memcensus/memcensus/internal/model"
)

// Stat holds the fields of /proc/PID/stat that we use.
type Stat struct {
	Name  string
	State byte
	PPID  int
	Flags uint64
	// ChildFaultCount is that of the children that it has waited for.
	FaultCount, ChildFaultCount int64
	ThreadCount                 int
	StartTicks                  uint64
	VirtualSize                 uint64
	RSSPages                    int64
	// StartCode is 1 and StartStack 0 for a process that we may not inspect.
	StartCode  uint64
	StartStack uint64
	WaitStatus int
	// IsDerived is true under gVisor. There WaitStatus is unknown, and a fork is known as one only while
	// its parent runs the same program.
	IsDerived bool
}

// The kernel's PF_ flags.
const (
	flagExiting      = 0x4
	flagForkedNoExec = 0x40
	flagKernelThread = 0x200000
)

// Forked reports whether the process has not called exec since its fork.
func (s *Stat) Forked() bool { return s.Flags&flagForkedNoExec != 0 }

// KernelThread reports whether this is a thread of the kernel, which has no
// address space.
func (s *Stat) KernelThread() bool { return s.Flags&flagKernelThread != 0 }

// Exiting reports whether the thread has begun to exit.
func (s *Stat) Exiting() bool { return s.Flags&flagExiting != 0 || s.State == 'Z' || s.State == 'X' }

// Dead reports whether the whole process has ended. A zombie with more than one
// thread is only a main thread that left early.
func (s *Stat) Dead() bool { return (s.State == 'Z' || s.State == 'X') && s.ThreadCount <= 1 }

// InExec reports whether exec has replaced the address space and is still
// loading the program.
func (s *Stat) InExec() bool { return s.StartCode == 0 && s.VirtualSize > 0 && s.StartTicks > 0 }

// Image returns the program that the process with this stat and a pid runs.
func (s *Stat) Image(pid int) model.Image {
	return model.Image{PID: pid, StartStack: s.StartStack, Forked: s.Forked()}
}

// Runs reports whether this stat, read for a program's pid, is still that program's.
func (s *Stat) Runs(proc model.ProcessInfo) bool {
	isSameProcess := s.StartTicks == proc.StartTicks || s.StartTicks == 0 || proc.StartTicks == 0 // 0 is unknown
	// In the middle of an exec, the next program may have no StartStack yet.
	hasLeft := s.InExec() && proc.StartStack != 0
	image := s.Image(proc.PID)
	if s.IsDerived {
		image.Forked = proc.Forked
	}
	return isSameProcess && !hasLeft && proc.IsSameProgram(image)
}

var errBadStat = errors.New("not the text of /proc/PID/stat")

// ParseStat reads the whole text of /proc/PID/stat.
func ParseStat(text []byte) (Stat, error) {
	// The name is printed raw and may hold parentheses and newlines.
	open, closing := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || closing < open {
		return Stat{}, errBadStat
	}
	state, rest := cutField(text[closing+1:])
	var fields [53]uint64 // numbered as in proc(5)
	number := 4
	for ; number < len(fields); number++ {
		var field []byte
		field, rest = cutField(rest)
		if len(field) == 0 {
			break
		}
		fields[number], _ = parseDecimal(field) // the signed fields are not among ours
	}
	if len(state) != 1 || number <= 28 {
		return Stat{}, errBadStat
	}
	return Stat{
		Name:            string(text[open+1 : closing]),
		State:           state[0],
		PPID:            int(fields[4]),
		Flags:           fields[9],
		FaultCount:      int64(fields[10] + fields[12]),
		ChildFaultCount: int64(fields[11] + fields[13]),
		ThreadCount:     int(fields[20]),
		StartTicks:      fields[22],
		VirtualSize:     fields[23],
		RSSPages:        int64(fields[24]),
		StartCode:       fields[26],
		StartStack:      fields[28],
		WaitStatus:      int(fields[52]),
	}, nil
}

// ParseStackPointer reads /proc/PID/task/TID/syscall. It fails for a thread
// that is running.
func ParseStackPointer(text []byte) (uint64, bool) {
	fields := bytes.Fields(text)
	if len(fields) < 3 {
		return 0, false
	}
	return parseHex(bytes.TrimPrefix(fields[len(fields)-2], []byte("0x")))
}
