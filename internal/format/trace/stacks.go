package trace

import (
	"encoding/binary"

	"github.com/memcensus/memcensus/internal/model"
)

// MaxDepth limits the frames of a stack. A deeper one loses its outer frames.
const MaxDepth = 1 << 12

// Stacks gives equal frames and stacks the same pointer, however often a trace
// defines them anew.
type Stacks struct {
	frames  map[frameKey]*model.Frame
	numbers map[*model.Frame]uint64
	stacks  map[string]*model.Stack
}

type frameKey struct {
	module  *model.Module
	address uint64
	line    model.Line
}

// NewStacks returns an empty table.
func NewStacks() *Stacks {
	return &Stacks{frames: map[frameKey]*model.Frame{}, numbers: map[*model.Frame]uint64{}, stacks: map[string]*model.Stack{}}
}

// Frame returns the frame at an address. line may be empty.
func (s *Stacks) Frame(module *model.Module, address uint64, line model.Line) *model.Frame {
	key := frameKey{module, address, line}
	if s.frames[key] == nil {
		frame := &model.Frame{Module: module, Address: address}
		if line != (model.Line{}) {
			frame.Lines = []model.Line{line}
		}
		s.frames[key], s.numbers[frame] = frame, uint64(len(s.numbers))
	}
	return s.frames[key]
}

// Stack returns the stack of frames that Frame gave, outermost first.
func (s *Stacks) Stack(frames []*model.Frame, cut bool) *model.Stack {
	if len(frames) > MaxDepth {
		frames, cut = frames[len(frames)-MaxDepth:], true
	}
	key := make([]byte, 1, 1+3*len(frames))
	if cut {
		key[0] = 1
	}
	for _, frame := range frames {
		key = binary.AppendUvarint(key, s.numbers[frame])
	}
	if s.stacks[string(key)] == nil {
		s.stacks[string(key)] = &model.Stack{Frames: frames, Cut: cut}
	}
	return s.stacks[string(key)]
}

// EachFrame visits every frame, so that symbols can be added before any is handed on.
func (s *Stacks) EachFrame(visit func(*model.Frame)) {
	for frame := range s.numbers {
		visit(frame)
	}
}
