package findings

import (
	"regexp"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// frameRules tells a program's own functions from those of its runtime, by their names.
type frameRules struct {
	// library matches the functions that allocate for everyone, and frames without a name.
	library *regexp.Regexp
	// runtime matches the native functions of a runtime, which say nothing of the program that it runs.
	runtime *regexp.Regexp
	// closure matches the functions that are a part of the function around them.
	closure *regexp.Regexp
}

// namelessFrames matches what model.Stack.Names gives for a cut, and for a frame without a symbol.
const namelessFrames = `\(cut\)$|(.*\+)?0x[0-9a-f]+$`

// newFrameRules joins the patterns of all heaps, since one stack may pass through several runtimes.
func newFrameRules(heaps model.Heaps) frameRules {
	library := []string{namelessFrames, model.Malloc.LibraryFrames}
	var runtime, closure []string
	for i := range heaps {
		library = append(library, heaps[i].LibraryFrames)
		runtime = append(runtime, heaps[i].RuntimeFrames)
		closure = append(closure, heaps[i].ClosureFrames)
	}
	return frameRules{startsWithAny(library), startsWithAny(runtime), startsWithAny(closure)}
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

// own returns the frames that are not a library's.
func (r frameRules) own(frames []string) []string {
	return slices.DeleteFunc(slices.Clone(frames), r.library.MatchString)
}

// isRuntimeOnly reports whether the innermost frames of a stack, given outermost first, are a runtime's own.
func (r frameRules) isRuntimeOnly(frames []string) bool {
	own := r.own(frames)
	return len(own) > 0 && r.runtime.MatchString(own[len(own)-1])
}

// describe names the innermost few frames, from the program's own code outwards.
func (r frameRules) describe(frames []string) string {
	const shown = 3
	names := slices.Clone(frames)
	slices.Reverse(names)
	names = names[max(0, slices.IndexFunc(names, func(name string) bool { return !r.library.MatchString(name) })):]
	names = names[:min(len(names), shown)]
	for len(names) > 1 && r.library.MatchString(names[len(names)-1]) {
		names = names[:len(names)-1]
	}
	return strings.Join(names, " ‹ ")
}
