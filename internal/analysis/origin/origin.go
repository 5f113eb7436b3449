// Package origin tells the program's own code in a call stack from that of allocators, libraries and runtimes.
package origin

import (
	"cmp"
	"path"
	"regexp"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// Origin says whose code a function is. A higher one tells the program's owner more.
type Origin uint8

// The origins.
const (
	// Allocator is malloc, the known wrappers around it, and whatever they call.
	Allocator Origin = iota
	// Startup is the code that starts every process or thread.
	Startup
	// Wrapper is a function that is named like an allocator, and that calls one directly.
	Wrapper
	// Standard is a language's standard library.
	Standard
	// Runtime is the native code of an interpreter or a virtual machine.
	Runtime
	// Dependency is a library that others wrote.
	Dependency
	// Own is the program's code, and any of which nothing else is known.
	Own
)

// Call is one function of a stack, inlined or not.
type Call struct {
	// Function is the name that model.Stack.Names gives it.
	Function string
	// Place is "file.c:12", or empty.
	Place  string
	Origin Origin
	// IsNamed is false if only an address is known.
	IsNamed bool

	isManaged, mayWrap bool
	script
}

// Classifier finds the origins of calls. It remembers each frame, so it is not safe for concurrent use.
type Classifier struct {
	library, runtime, closure *regexp.Regexp
	frames                    map[*model.Frame][]Call
	origins                   map[code]Call
	modules, files            map[string]Origin
}

// code is all that the origin of a function depends on, but for its callers.
type code struct {
	kind                   model.FrameKind
	module, function, file string
}

// NewClassifier joins what all heaps declare, since one stack may pass through several runtimes.
func NewClassifier(heaps model.Heaps) *Classifier {
	var library, runtime, closure []string
	for i := range heaps {
		library = append(library, heaps[i].LibraryFrames)
		runtime = append(runtime, heaps[i].RuntimeFrames)
		closure = append(closure, heaps[i].ClosureFrames)
	}
	return &Classifier{
		startsWithAny(library), startsWithAny(runtime), startsWithAny(closure),
		map[*model.Frame][]Call{}, map[code]Call{}, map[string]Origin{}, map[string]Origin{},
	}
}

// matchesNothing is a pattern for a character that does not exist.
const matchesNothing = `[^\s\S]`

// startsWithAny joins patterns. They come from a file or a target, so it leaves out those that do not compile.
func startsWithAny(patterns []string) *regexp.Regexp {
	joined, compiled := matchesNothing, regexp.MustCompile(matchesNothing)
	for _, pattern := range patterns {
		if pattern == "" {
			continue
		}
		longer := joined + "|(?:" + pattern + ")"
		if valid, err := regexp.Compile("^(?:" + longer + ")"); err == nil {
			joined, compiled = longer, valid
		}
	}
	return compiled
}

// IsClosure reports whether a heap declares a function to be a part of its caller.
func (c *Classifier) IsClosure(function string) bool { return c.closure.MatchString(function) }

// IsDeclaredRuntime reports whether a heap declares that a function says nothing about the program.
func (c *Classifier) IsDeclaredRuntime(function string) bool { return c.runtime.MatchString(function) }

// Calls returns the functions of a stack, innermost first. A nil stack has none.
func (c *Classifier) Calls(stack *model.Stack) []Call {
	if stack == nil {
		return nil
	}
	calls := make([]Call, 0, len(stack.Frames))
	for i := range stack.Frames {
		calls = append(calls, c.callsAt(stack.Frames[len(stack.Frames)-1-i])...)
	}
	foldAllocators(calls)
	settleScripts(calls)
	// The entry point of a stripped program has no name, and is known by what it calls.
	if last := len(calls) - 1; last > 0 && calls[last-1].Origin == Startup && !calls[last].IsNamed {
		calls[last].Origin = Startup
	}
	return calls
}

// callsAt returns the functions of one frame, innermost first.
func (c *Classifier) callsAt(frame *model.Frame) []Call {
	if calls, known := c.frames[frame]; known {
		return calls
	}
	names := frame.Names()
	calls := make([]Call, len(names))
	for i, name := range names {
		var line model.Line
		if i < len(frame.Lines) {
			line = frame.Lines[i]
		}
		key := code{kind: frame.Kind, function: line.Function, file: line.File}
		if frame.Module != nil {
			key.module = frame.Module.Path
		}
		call, known := c.origins[key]
		if !known {
			call = c.classify(key)
			c.origins[key] = call
		}
		call.Function, call.Place = name, line.Place()
		calls[len(names)-1-i] = call
	}
	c.frames[frame] = calls
	return calls
}

// classify returns a call without its name and place.
func (c *Classifier) classify(f code) Call {
	// Other tools write an address, or its module and offset, where a name should be.
	if module, offset, found := strings.Cut(f.function, "0x"); found && isAddress(module, offset) {
		f.function, f.module = "", cmp.Or(f.module, strings.TrimSuffix(module, "+"))
	}
	call := Call{IsNamed: f.function != "", isManaged: f.kind == model.FrameManaged}
	switch {
	case f.kind == model.FrameGenerated:
		call.Origin, call.IsNamed = Runtime, false
	case call.isManaged && isScript(f):
		call.Origin, call.script = ofScript(f)
	case call.isManaged:
		call.Origin = c.ofManaged(f)
	default:
		call.Origin, call.mayWrap = c.ofNative(f), isNamedLikeAllocator(f.function)
	}
	return call
}

// isAddress reports whether what stands around the "0x" of a name is that of "libfoo.so+0x1234" or "0x1234".
func isAddress(before, after string) bool {
	_, err := strconv.ParseUint(after, 16, 64)
	return err == nil && (before == "" || strings.HasSuffix(before, "+"))
}

func isNamedLikeAllocator(function string) bool {
	mayMatch := strings.Contains(function, "lloc") || strings.Contains(function, "dup") ||
		strings.Contains(function, "memalign")
	return mayMatch && wrapperName.matches(function)
}

func (c *Classifier) ofManaged(f code) Origin {
	// Some runtimes give the file only as a part of the name.
	where := cmp.Or(f.file, f.function)
	isBuiltIn := f.file == "" && !strings.ContainsAny(f.function, ".:/")
	switch {
	case isBuiltIn, c.library.MatchString(f.function), managedStandardName.matches(f.function):
		return Standard
	case dependencyFile.matches(where), managedDependencyName.matches(f.function):
		return Dependency
	case managedStandardFile.matches(where):
		return Standard
	}
	return Own
}

// ofNative returns the lowest origin that a function's module, file or name shows.
func (c *Classifier) ofNative(f code) Origin {
	return min(remember(c.modules, f.module, ofModule), remember(c.files, f.file, ofFile), c.ofName(f))
}

func remember(known map[string]Origin, key string, find func(string) Origin) Origin {
	origin, found := known[key]
	if !found {
		origin = find(key)
		known[key] = origin
	}
	return origin
}

func ofModule(module string) Origin {
	switch name := path.Base(module); {
	case allocatorModule.matches(name):
		return Allocator
	case standardModule.matches(name):
		return Standard
	case runtimeModule.matches(name), runtimePath.matches(module):
		return Runtime
	case dependencyModule.matches(module):
		return Dependency
	}
	return Own
}

func ofFile(file string) Origin {
	switch {
	case allocatorFile.matches(file):
		return Allocator
	case standardFile.matches(file):
		return Standard
	case dependencyFile.matches(file):
		return Dependency
	}
	return Own
}

func (c *Classifier) ofName(f code) Origin {
	// A program may have a namespace "core" or a class "node" of its own, which its source file then shows.
	name, hasNoFile := f.function, f.file == ""
	switch {
	case allocatorName.matches(name):
		return Allocator
	case startupName.matches(name):
		return Startup
	case standardName.matches(name), c.library.MatchString(name), hasNoFile && standardCrateName.matches(name):
		return Standard
	case hasNoFile && c.runtime.MatchString(name):
		return Runtime
	case dependencyName.matches(name), hasNoFile && dependencyCrateName.matches(name):
		return Dependency
	}
	return Own
}

// mostInsideAllocator bounds the calls that count as a part of the allocator that made them. More mean that
// it has started a collection, which runs other code.
const mostInsideAllocator = 24

// foldAllocators marks what an allocator calls as its own, and finds the wrappers around it.
func foldAllocators(calls []Call) {
	start := 0
	for i := 0; i < min(len(calls), start+mostInsideAllocator) && !calls[i].isManaged; i++ {
		for ; calls[i].Origin == Allocator && start <= i; start++ {
			calls[start].Origin = Allocator
		}
	}
	for i := start; i < len(calls) && i <= start+mostNameless; i++ {
		switch {
		case calls[i].mayWrap:
			for ; start <= i; start++ {
				calls[start].Origin = Wrapper
			}
		case calls[i].IsNamed && calls[i].Origin != Standard:
			return
		}
	}
}
