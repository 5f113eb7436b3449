package owners

import (
	"path"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/memcensus/memcensus/internal/model"
)

// The names that stand in for a module or a function.
const (
	noModule   = "(no module)"
	noSymbol   = "(no symbol)"
	others     = "(others)"
	staticData = "(static data)"
	// objectArenas is what is left of an interpreter's arenas where a dump has not counted their objects.
	objectArenas = "(object arenas)"
)

const (
	// maxNames bounds the functions that get rows in one process, and then once more the modules.
	maxNames     = 256
	maxNameRunes = 120
)

// name is the row of an owner.
type name struct{ module, function string }

// Names gives the owners in one process their rows, which never change.
type Names struct {
	byStack map[*model.Stack]name
	given   map[name]bool
	// mallocs holds the calls that map for an allocator.
	mallocs map[*model.Frame]bool
}

func (n *Names) noteMallocs(stack *model.Stack) {
	if n.mallocs == nil {
		n.mallocs = map[*model.Frame]bool{}
	}
	if call := callOf(stack); call != nil {
		n.mallocs[call] = true
	}
}

func (n *Names) isMallocs(stack *model.Stack) bool { return n.mallocs[callOf(stack)] }

// callOf returns the innermost frame of a stack, or nil if that is in no module.
func callOf(stack *model.Stack) *model.Frame {
	if len(stack.Frames) == 0 || stack.Frames[len(stack.Frames)-1].Module == nil {
		return nil
	}
	return stack.Frames[len(stack.Frames)-1]
}

func (n *Names) of(stack *model.Stack) name {
	if row, known := n.byStack[stack]; known {
		return row
	}
	if n.byStack == nil {
		n.byStack, n.given = map[*model.Stack]name{}, map[name]bool{}
	}
	row := nameOf(stack)
	if !n.given[row] && len(n.given) >= maxNames {
		row.function = others
	}
	if !n.given[row] && len(n.given) >= 2*maxNames {
		row.module = others
	}
	n.byStack[stack], n.given[row] = row, true
	return row
}

// nameOf returns the module that made a call, with the innermost of its functions that is not a mere wrapper.
// If all are as far as they can be followed, it takes the last.
func nameOf(stack *model.Stack) name {
	call := callOf(stack)
	if call == nil {
		return name{noModule, noSymbol}
	}
	module := call.Module
	row := name{moduleName(module.Path), noSymbol}
	for _, frame := range slices.Backward(stack.Frames) {
		if frame.Module == nil || *frame.Module != *module || len(frame.Lines) == 0 {
			break
		}
		for _, line := range slices.Backward(frame.Lines) {
			function := functionName(line.Function)
			if function == "" || function == "main" && row.function != noSymbol {
				return row
			}
			row.function = function
			if !isWrapper(function) {
				return row
			}
		}
	}
	return row
}

// libraryName matches the file of a shared library, and captures its name without versions and tags.
var libraryName = regexp.MustCompile(`^(.+?)(?:-[0-9][0-9.]*)?(?:\.[a-z][^.]*)*\.so(?:\.[0-9a-z]+)*$`)

func moduleName(file string) string {
	base := path.Base(file)
	if match := libraryName.FindStringSubmatch(base); match != nil {
		base = match[1]
	}
	return element(base)
}

// functionName leaves out template arguments, which would give one function many rows, and a package's path.
func functionName(function string) string {
	var out strings.Builder
	depth := 0
	for i, r := range function {
		switch {
		case r == '<' && (depth > 0 || i > 0 && !strings.Contains(out.String(), "operator")):
			depth++
		case depth == 0:
			out.WriteRune(r)
		case r == '>':
			depth--
		}
	}
	return element(out.String()[strings.LastIndexByte(out.String(), '/')+1:])
}

// element bounds a name, and keeps its end.
func element(text string) string {
	if runes := []rune(text); len(runes) > maxNameRunes {
		return "…" + string(runes[len(runes)-maxNameRunes:])
	}
	return text
}

// wrapperWords say how memory is got from the kernel, and nothing of what it is for.
var wrapperWords = strings.Fields(`
	mmap xmmap mremap mprotect sbrk brk map mapped remap protect syscall memmap
	alloc allocate allocator reserve commit set permissions create new get make
	mem memory page pages virtual anon anonymous aligned fixed huge chunk region space address bounded physical
	os pd sys system base platform posix unix linux v zend mm gc interface
	do call try attempt raw safe checked internal inner impl helper wrapper int options or exit at to`)

// isWrapper reports whether a function's name has only such words.
func isWrapper(function string) bool {
	var spaced strings.Builder
	runes := []rune(function)
	for i, r := range runes {
		endsWord := i > 0 && unicode.IsLower(runes[i-1])
		endsAcronym := i+1 < len(runes) && unicode.IsLower(runes[i+1])
		if unicode.IsUpper(r) && (endsWord || endsAcronym) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	words := strings.FieldsFunc(spaced.String(), func(r rune) bool { return !unicode.IsLetter(r) })
	return !slices.ContainsFunc(words, func(word string) bool { return !slices.Contains(wrapperWords, word) })
}
