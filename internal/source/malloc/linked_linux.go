package malloc

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/malloc/wire"
	"github.com/memcensus/memcensus/internal/symbol"
)

const (
	ownMalloc         = "the program brings its own malloc, whose blocks cannot be seen"
	reasonMissedFrees = "some frees in its built-in allocator went unseen, so its live bytes are too high; " +
		"build the allocator without -flto, and free blocks one by one"
	fixShared = "link the allocator as a shared library"
)

// linkedReasons says why the shim could not hook an allocator in the executable, and what to do about it.
var linkedReasons = map[wire.Linked]string{
	wire.LinkedStripped: " without the program's symbols; " +
		"profile a build that is not stripped, or put its debug file beside it as PROGRAM.debug",
	wire.LinkedUnreadable: ", because the profiler could not read the program's file; " +
		"make that readable, and start it directly and not through ld.so",
	wire.LinkedForbidden: ", because a security policy forbids changing the program's code; " +
		"profile it without that policy, or " + fixShared,
	wire.LinkedInlined: ", because the compiler has inlined it into its callers; " +
		"build the allocator by itself and without -flto, or " + fixShared,
	wire.LinkedOddCode: ", because its functions start with code that cannot be moved safely; " + fixShared,
	wire.LinkedThreads: ", because a library had started a thread before the profiler could step in; " + fixShared,
	wire.LinkedNoRoom:  ", because there is no free memory within reach of the program's code; " + fixShared,
}

// reasonOwnMalloc is the problem of a program that defines malloc, until its allocator is known by name.
func reasonOwnMalloc(linked wire.Linked) string {
	if linked == wire.LinkedUnreadable {
		return ownMalloc + linkedReasons[linked]
	}
	return ownMalloc + "; build it with the system's allocator, or with jemalloc, tcmalloc or mimalloc"
}

// builtIn is an allocator that may be linked into an executable.
type builtIn struct {
	name string
	// function is part of the name of one of its own, and message a text that outlasts stripping.
	function, message string
	// mapsOnDemand is true if it maps nothing until it is used, and then has function on the stack.
	mapsOnDemand bool
	// host is a function of a runtime that carries the allocator, and by default leaves it unused.
	host       string
	isHookable bool
}

var builtIns = []builtIn{
	{name: "jemalloc", function: "je_arena_boot", message: "<jemalloc>: Error in ", isHookable: true},
	{
		name: "mimalloc", function: "_mi_malloc_generic", message: "mimalloc: error: ", isHookable: true,
		mapsOnDemand: true, host: "PyObject_Malloc",
	},
	{name: "tcmalloc", function: "TCMalloc_SystemAlloc", message: "src/tcmalloc.cc", isHookable: true},
	{name: "snmalloc", function: "sn_rust_alloc", message: "snmalloc::"},
}

// executable is what decides whether a program has an allocator that the shim does not see.
type executable struct {
	// file is nil if there is no need to look.
	file                      *symbol.Binary
	linked                    wire.Linked
	definesMalloc, isAttached bool
}

// unseenAllocator returns the problem of a program that uses such an allocator, or "".
func (e executable) unseenAllocator(profiles []model.Profile) string {
	allocator, hasSymbols := e.findAllocator()
	if allocator == nil {
		return ""
	}
	wouldShowUse := hasSymbols && !e.isAttached
	isHosted := allocator.host != "" && e.file.Find(".dynstr", allocator.host) >= 0
	needsProof := allocator.mapsOnDemand && !e.definesMalloc && (wouldShowUse || isHosted)
	if needsProof && !e.hasFrame(profiles, allocator.function) {
		return ""
	}
	reason := linkedReasons[e.linked]
	switch {
	case !allocator.isHookable:
		reason = "; build it with the system's allocator"
	case isHosted:
		reason = "; have its runtime use malloc, if it can"
	case e.isAttached:
		reason = " in a process that is already running; start it under `memcensus run --heap`"
	}
	return fmt.Sprintf("the program has %s built in, whose blocks cannot be seen%s",
		allocator.name, cmp.Or(reason, "; "+fixShared))
}

func (e executable) findAllocator() (allocator *builtIn, hasSymbols bool) {
	if e.file == nil {
		return nil, false
	}
	var functions, messages []string
	for _, b := range builtIns {
		functions, messages = append(functions, b.function), append(messages, b.message)
	}
	if i := e.file.Find(".strtab", functions...); i >= 0 {
		return &builtIns[i], true
	}
	if e.linked == wire.LinkedNone && !e.isAttached {
		return nil, false
	}
	if i := e.file.Find(".rodata", messages...); i >= 0 {
		return &builtIns[i], false
	}
	return nil, false
}

// hasFrame reports whether a function of the executable has made a mapping. A library may have its own copy.
func (e executable) hasFrame(profiles []model.Profile, function string) bool {
	isIt := func(frame *model.Frame) bool {
		return frame.Module == e.file.Module() &&
			slices.ContainsFunc(frame.Lines, func(line model.Line) bool { return strings.Contains(line.Function, function) })
	}
	for _, profile := range profiles {
		for _, sample := range profile.Samples {
			if profile.Heap == model.MmapHeap && slices.ContainsFunc(sample.Stack.Frames, isIt) {
				return true
			}
		}
	}
	return false
}
