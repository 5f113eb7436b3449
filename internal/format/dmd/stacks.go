package dmd

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// deepestTrace is where DMD cuts its traces.
const deepestTrace = 24

// notRecorded stands for the stack of a block that DMD did not sample.
const notRecorded = "(stack not recorded)"

// stackTable makes each stack, frame and module once.
type stackTable struct {
	file       *file
	stacks     map[id]*model.Stack
	frames     map[id]*model.Frame
	modules    map[string]*model.Module
	reporterOf map[id]string
}

func newStackTable(f *file) *stackTable {
	missing := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{{Function: notRecorded}}}}}
	return &stackTable{
		file: f, stacks: map[id]*model.Stack{0: missing}, frames: map[id]*model.Frame{},
		modules: map[string]*model.Module{}, reporterOf: map[id]string{},
	}
}

// plumbing matches the functions through which every allocation or report passes.
var plumbing = regexp.MustCompile(`^(mozilla::dmd::|operator new|` +
	`(replace_|moz_x|moz_arena_|replace_moz_arena_)?(malloc|calloc|realloc|memalign|posix_memalign|aligned_alloc|valloc)($|\())`)

// allocation returns a trace as a stack that ends in the caller of the allocator.
func (t *stackTable) allocation(trace id) (*model.Stack, error) {
	if stack := t.stacks[trace]; stack != nil {
		return stack, nil
	}
	ids, err := t.file.traces.lookUp(trace, "traceTable")
	if err != nil || len(ids) == 0 {
		return t.stacks[0], err
	}
	stack := &model.Stack{Frames: make([]*model.Frame, len(ids)), Cut: len(ids) >= deepestTrace}
	for i, n := range ids {
		stack.Frames[len(ids)-1-i], err = t.frame(n)
		if err != nil {
			return nil, err
		}
	}
	for last := len(ids) - 1; last > 0 && plumbing.MatchString(name(stack.Frames[last])); last-- {
		stack.Frames = stack.Frames[:last]
	}
	t.stacks[trace] = stack
	return stack, nil
}

// reporters names who made each report. DMD knows a stack, and not the reporter's
// path, so the name is that of its CollectReports method, or else of the function
// that measured the block.
func (t *stackTable) reporters(traces []id) (string, error) {
	names := make([]string, len(traces))
	for i, trace := range traces {
		if t.reporterOf[trace] == "" {
			stack, err := t.allocation(trace)
			if err != nil {
				return "", err
			}
			t.reporterOf[trace] = reporter(stack)
		}
		names[i] = t.reporterOf[trace]
	}
	return strings.Join(names, "; "), nil
}

func reporter(stack *model.Stack) string {
	for _, frame := range slices.Backward(stack.Frames) {
		if class, _, found := strings.Cut(name(frame), "::CollectReports"); found {
			return shorten(class) + "::CollectReports"
		}
	}
	return shorten(name(stack.Frames[len(stack.Frames)-1]))
}

// shorten bounds a name that is copied into every sample that has it.
func shorten(name string) string {
	const most = 200
	if len(name) > most {
		return strings.ToValidUTF8(name[:most], "") + "…"
	}
	return name
}

func name(frame *model.Frame) string { return frame.Names()[0] }

// A frame is "#01: function (file:line)" once Mozilla's tools have added symbols,
// in newer versions with square brackets, and "#01: ???[library +0x1f]" before.
var (
	frameNumber = regexp.MustCompile(`^#\d+: `)
	inLibrary   = regexp.MustCompile(`^(.*?) ?\+ ?0x([[:xdigit:]]{1,16})$`)
	atLine      = regexp.MustCompile(`^(.*):(\d{1,9}|\?\?\?)$`)
)

func (t *stackTable) frame(n id) (*model.Frame, error) {
	if t.frames[n] == nil {
		text, err := t.file.frames.lookUp(n, "frameTable")
		if err != nil {
			return nil, err
		}
		t.frames[n] = t.parseFrame(text[len(frameNumber.FindString(text)):])
	}
	return t.frames[n], nil
}

func (t *stackTable) parseFrame(text string) *model.Frame {
	function, place := cutBrackets(text)
	if parts := inLibrary.FindStringSubmatch(place); parts != nil {
		library := parts[1]
		if t.modules[library] == nil {
			t.modules[library] = &model.Module{Path: library}
		}
		frame := &model.Frame{Module: t.modules[library]}
		frame.Address, _ = strconv.ParseUint(parts[2], 16, 64)
		if known(function) != "" {
			frame.Lines = []model.Line{{Function: function}}
		}
		return frame
	}
	line := model.Line{Function: cmp.Or(text, unknown)}
	if parts := atLine.FindStringSubmatch(place); parts != nil {
		line = model.Line{Function: cmp.Or(function, unknown), File: known(parts[1])}
		line.Number, _ = strconv.Atoi(parts[2])
	}
	return &model.Frame{Lines: []model.Line{line}}
}

// cutBrackets splits off what text ends with in brackets. Both a function's name and
// a path may have brackets of their own.
func cutBrackets(text string) (before, inside string) {
	if !strings.HasSuffix(text, ")") && !strings.HasSuffix(text, "]") {
		return text, ""
	}
	for i, depth := len(text)-1, 0; i >= 0; i-- {
		switch text[i] {
		case ')', ']':
			depth++
		case '(', '[':
			depth--
			if depth == 0 {
				return strings.TrimSuffix(text[:i], " "), text[i+1 : len(text)-1]
			}
		}
	}
	return text, ""
}

// unknown is DMD's word for a name that it lacks.
const unknown = "???"

func known(name string) string {
	if name == unknown {
		return ""
	}
	return name
}
