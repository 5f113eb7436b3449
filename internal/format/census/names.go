package census

import (
	"github.com/memcensus/memcensus/internal/format/census/censuspb"
	"github.com/memcensus/memcensus/internal/model"
)

// nameWriter numbers the strings, modules, call frames and stacks of one
// segment, and adds each to the pending body when it is first used.
type nameWriter struct {
	body    *censuspb.Body
	strings map[string]uint32
	modules map[*model.Module]uint32
	frames  map[*model.Frame]uint32
	stacks  map[*model.Stack]uint32
	// cells stands for the cost of defining them all again.
	cells int
}

// bytesPerCell is how much text costs as much to write as a cell of a table.
const bytesPerCell = 4

func newNameWriter() *nameWriter {
	return &nameWriter{
		body:    &censuspb.Body{},
		strings: map[string]uint32{},
		modules: map[*model.Module]uint32{},
		frames:  map[*model.Frame]uint32{},
		stacks:  map[*model.Stack]uint32{},
	}
}

func intern[K comparable](ids map[K]uint32, key K, define func()) uint32 {
	var none K
	if key == none {
		return 0
	}
	id, known := ids[key]
	if !known {
		define()
		id = uint32(len(ids) + 1)
		ids[key] = id
	}
	return id
}

func (w *nameWriter) text(text string) uint32 {
	return intern(w.strings, text, func() {
		w.body.Strings, w.cells = append(w.body.Strings, []byte(text)), w.cells+len(text)/bytesPerCell
	})
}

func (w *nameWriter) module(module *model.Module) uint32 {
	return intern(w.modules, module, func() {
		w.body.Modules = append(w.body.Modules, &censuspb.Module{
			Path: w.text(module.Path), BuildId: w.text(module.BuildID),
			Distribution: w.text(module.Distribution), DebugPackage: w.text(module.DebugPackage),
		})
	})
}

func (w *nameWriter) frame(frame *model.Frame) uint32 {
	return intern(w.frames, frame, func() {
		record := &censuspb.CallFrame{Module: w.module(frame.Module), Address: frame.Address, Kind: uint32(frame.Kind)}
		for _, line := range frame.Lines {
			record.Lines = append(record.Lines, w.text(line.Function), w.text(line.File), uint32(line.Number))
		}
		w.body.CallFrames = append(w.body.CallFrames, record)
	})
}

func (w *nameWriter) stack(stack *model.Stack) uint32 {
	return intern(w.stacks, stack, func() {
		record := &censuspb.Stack{Cut: stack.Cut, CallFrames: make([]uint32, len(stack.Frames))}
		for i, frame := range stack.Frames {
			record.CallFrames[i] = w.frame(frame)
		}
		w.body.Stacks, w.cells = append(w.body.Stacks, record), w.cells+len(stack.Frames)
	})
}

// nameReader holds what a segment's numbers stand for.
type nameReader struct {
	strings []string
	modules []*model.Module
	frames  []*model.Frame
	stacks  []*model.Stack
}

// lookUp returns what a number stands for: the zero value for 0, and for a number that was never defined.
func lookUp[T any, N integer](defined []T, id N) T {
	if id < 1 || uint64(id) > uint64(len(defined)) {
		var none T
		return none
	}
	return defined[id-1]
}

func (r *nameReader) define(body *censuspb.Body) {
	for _, text := range body.GetStrings() {
		r.strings = append(r.strings, string(text))
	}
	for _, module := range body.GetModules() {
		r.modules = append(r.modules, &model.Module{
			Path: lookUp(r.strings, module.GetPath()), BuildID: lookUp(r.strings, module.GetBuildId()),
			Distribution: lookUp(r.strings, module.GetDistribution()),
			DebugPackage: lookUp(r.strings, module.GetDebugPackage()),
		})
	}
	for _, record := range body.GetCallFrames() {
		frame := &model.Frame{Module: lookUp(r.modules, record.GetModule()), Address: record.GetAddress()}
		frame.Kind = model.FrameKind(record.GetKind())
		for lines := record.GetLines(); len(lines) >= 3; lines = lines[3:] {
			frame.Lines = append(frame.Lines, model.Line{
				Function: lookUp(r.strings, lines[0]), File: lookUp(r.strings, lines[1]), Number: int(lines[2]),
			})
		}
		r.frames = append(r.frames, frame)
	}
	for _, record := range body.GetStacks() {
		stack := &model.Stack{Cut: record.GetCut()}
		for _, id := range record.GetCallFrames() {
			if frame := lookUp(r.frames, id); frame != nil {
				stack.Frames = append(stack.Frames, frame)
			}
		}
		r.stacks = append(r.stacks, stack)
	}
}
