// Package wire reads what the shim writes: its hello, and the events in its
// arena. It is the other half of agents/malloc/src/wire.h.
//
// The target can write anything into the arena at any time, so every value is
// copied out before it is checked.
package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"sort"
	"strings"
)

const (
	// SettingsVariable is the environment variable that switches the shim on.
	SettingsVariable = "MEMCENSUS_HEAP"
	// Version changes with any change to the hello or the arena.
	Version = 4
	// TokenBytes is the length of the secret that admits a process.
	TokenBytes = 32
	// MaxHelloBytes bounds a hello with its strings.
	MaxHelloBytes = 8 << 10
	// FirstProcess is the id of the process that made an arena.
	FirstProcess = 1
	// MainThread stands for the thread whose tid is the pid.
	MainThread = 0
	// CertainIntervals is the size, in intervals, from which every block is recorded.
	CertainIntervals = 2
)

// Settings returns the value of SettingsVariable.
func Settings(interval int64, slots int, token, socket string) string {
	return fmt.Sprintf("%d,%d,%s,%s", interval, slots, token, socket)
}

// Span is a range of addresses in the target.
type Span struct{ Start, Size uint64 }

// End returns the first address past the span.
func (s Span) End() uint64 { return s.Start + s.Size }

func (s Span) span() Span { return s }

// Overlapping returns the range of the items that overlap a span. If none does, that is empty, and
// lies where the span belongs. The items embed spans that are sorted and do not overlap each other.
func Overlapping[Item interface{ span() Span }](items []Item, span Span) (first, last int) {
	first = sort.Search(len(items), func(i int) bool { return items[i].span().End() > span.Start })
	last = first
	for last < len(items) && items[last].span().Start < span.End() {
		last++
	}
	return first, last
}

// Hello is what a program says about itself as it starts.
type Hello struct {
	Version uint32
	Token   string
	// Bypassed is true if a malloc ahead of the shim's takes the calls.
	Bypassed bool
	// OtherAllocator is true if the malloc behind the shim is not libc's.
	OtherAllocator bool
	// Aside is why the shim does not record, and has made no arena.
	Aside Aside
	// Linked is what became of an allocator in the executable.
	Linked Linked
	// PID and PPID are those of the process's own pid namespace.
	PID, PPID  int
	StartStack uint64
	// Tables is the shim's private memory.
	Tables                      Span
	Name, Executable, Directory string
	Args                        []string
}

// ParseHello reads the message that comes with an arena.
func ParseHello(message []byte) (Hello, error) {
	var fixed struct {
		Version, Flags uint32
		Token          [TokenBytes]byte
		Name           [16]byte
		PID, PPID      int32
		StartStack     uint64
		Tables         Span
	}
	n, err := binary.Decode(message, binary.NativeEndian, &fixed)
	texts := strings.Split(strings.TrimSuffix(string(message[n:]), "\x00"), "\x00")
	if err != nil || len(texts) < 2 {
		return Hello{}, errors.New("the hello is cut short")
	}
	name, _, _ := bytes.Cut(fixed.Name[:], []byte{0})
	return Hello{
		Version: fixed.Version, Token: string(fixed.Token[:]),
		PID: int(fixed.PID), PPID: int(fixed.PPID), StartStack: fixed.StartStack, Tables: fixed.Tables,
		Name: string(name), Executable: texts[0], Directory: texts[1], Args: texts[2:],
	}.withFlags(fixed.Flags), nil
}

func (h Hello) withFlags(flags uint32) Hello {
	h.Bypassed, h.OtherAllocator, h.Aside = flags&1 != 0, flags&2 != 0, Aside(flags>>8)
	h.Linked = Linked(flags >> 16)
	return h
}

// Linked is the outcome of the shim's attempt to hook an allocator that is linked into the executable.
type Linked uint8

// The outcomes. With LinkedStripped and the two after it, there may be no such allocator.
const (
	LinkedNone Linked = iota
	LinkedHooked
	LinkedStripped
	LinkedUnreadable
	LinkedForbidden
	LinkedInlined
	LinkedOddCode
	LinkedThreads
	LinkedNoRoom
)

// Python is what the shim sees of a Python interpreter.
type Python uint8

// The states of an interpreter.
const (
	PythonNone Python = iota
	PythonRead
	PythonOtherAllocator // its frames are seen, and its objects are not
	PythonUnknown
	PythonDebugBuild
	PythonFreeThreaded // read, and its objects are in a mimalloc
)

// Aside is a reason for a shim not to record in its process. 0 is none.
type Aside uint8

// The reasons to stand aside.
const (
	AsideSanitizer Aside = iota + 1
	AsideValgrind
	AsideMemoryLimit
	AsideLockLimit
	AsideFileSizeLimit
	AsideDescriptorLimit
	AsideNoBuffer
	AsideStackLimit
	AsideHidden
	Aside32Bit
	AsideProcessor
)

// Kind says what an Event reports, and so what its fields mean.
type Kind uint8

// The kinds of event.
const (
	payload      Kind = iota + 1
	Allocate          // Address, Size, Stack
	Free              // Address
	Reallocating      // Address: a free that Restore may take back
	Restore           // Address
	Map               // Address, Size, Stack. Up to Remapped, the address has Traits added
	Unmap             // Address, Size
	UnmapFailed       // Address, Size
	Open              // Address, Size, Stack: the range has been made accessible
	Close             // Address, Size
	Advise            // Address, Size
	Remapping         // Address, Size: an unmap that one of the next two settles
	RemapFailed       // Address
	Remapped          // Address, Size, Stack
	StoodAside        // Address: the Aside for which the process records no more
	Filtered          // it has installed a seccomp filter under which it can start programs
	Forking           // Address: the id that the child will have
	Born              // Address: the parent's id; Size: pid
	Leaving           // the process is about to end
	LinkedInUse       // the hooked allocator in the executable has given its first recorded block
	Object            // Address, Size, Stack: a block of Python's own allocator
	PythonSeen        // Address: a Python
	Stack             // Address: 1 if cut; Stack; Payload: return addresses, innermost first
	Module            // Payload: see ParseModule
	ThreadName        // Address: the thread; Payload: its name
	KeptOut           // a program is started without the shim. Address: the Aside; Stack: its pid; Payload: its name
	Frame             // one of the functions that a managed key stands for: see ParseFrame
)

func (k Kind) hasPayload() bool { return k >= Stack }

// Event is one record of the arena.
type Event struct {
	Kind    Kind
	Thread  uint32
	Process uint32 // unique among the users of one arena
	Address uint64
	Size    uint64
	Stack   uint64 // a hash that an earlier Stack event defined
	Payload []byte // only for the kinds that have one, and only until the next batch
}

// Traits are what an event says of a mapping.
type Traits uint16

// The traits.
const (
	Stackless   Traits = 1 << iota // the event has no stack
	ByAllocator                    // malloc made the call
	Closed                         // it can get no anonymous page until it is opened
	OfFile
	GrowsDown
	Stays // mremap leaves the old range mapped
	Lazy  // MADV_FREE
	DontFork
	DoFork
	OfObjects // an arena of pymalloc

	// traitBits are those of an address within the smallest page.
	traitBits = 1<<12 - 1
)

// Mapping returns the range and the traits of an event about mappings.
func (e *Event) Mapping() (Span, Traits) {
	return Span{e.Address &^ traitBits, e.Size}, Traits(e.Address & traitBits)
}

// LoadedModule is a library or executable in the target's address space.
type LoadedModule struct {
	Span
	Bias    uint64 // what was added to the file's addresses
	BuildID string
	Path    string // as given to the loader; empty for the executable
}

// ParseModule reads the payload of a Module event.
func ParseModule(payload []byte) (module LoadedModule, ok bool) {
	var fixed struct {
		Span     Span
		Bias     uint64
		IDLength uint8
		ID       [39]byte
	}
	n, err := binary.Decode(payload, binary.NativeEndian, &fixed)
	if err != nil || int(fixed.IDLength) > len(fixed.ID) || fixed.Span.End() <= fixed.Span.Start {
		return LoadedModule{}, false
	}
	buildID := hex.EncodeToString(fixed.ID[:fixed.IDLength])
	return LoadedModule{fixed.Span, fixed.Bias, buildID, string(payload[n:])}, true
}

// IsManagedKey reports whether a word of a stack stands for managed functions, and is no return address.
func IsManagedKey(word uint64) bool { return word>>63 != 0 }

// ManagedFrame is a place in a function of a virtual machine.
type ManagedFrame struct {
	Key uint64
	// Depth is the number of the key's functions that lie inside this one.
	Depth          int
	Function, File []byte
	Line           int
}

// ParseFrame reads a Frame event. The texts last as long as its payload.
func ParseFrame(event *Event) ManagedFrame {
	function, file, _ := bytes.Cut(event.Payload, []byte{0})
	return ManagedFrame{event.Stack, int(event.Address >> 32), function, file, int(int32(event.Address))}
}
