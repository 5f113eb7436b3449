package pprof

import (
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/google/pprof/profile"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol"
)

// stackReader turns locations into interned stacks.
type stackReader struct {
	// resolver is nil for our own exports, which need nothing from other files.
	resolver *symbol.Resolver
	binaries map[*profile.Mapping]*symbol.Binary
	modules  map[model.Module]*model.Module
	frames   map[*profile.Location]*model.Frame
	stacks   map[string]*model.Stack // by the ids of their locations
}

func newStackReader(resolver *symbol.Resolver) *stackReader {
	return &stackReader{
		resolver: resolver,
		binaries: map[*profile.Mapping]*symbol.Binary{},
		modules:  map[model.Module]*model.Module{},
		frames:   map[*profile.Location]*model.Frame{},
		stacks:   map[string]*model.Stack{},
	}
}

func (r *stackReader) stack(locations []*profile.Location) *model.Stack {
	var key []byte
	for _, location := range locations {
		key = binary.AppendUvarint(key, location.ID)
	}
	if stack := r.stacks[string(key)]; stack != nil {
		return stack
	}
	stack := &model.Stack{Frames: make([]*model.Frame, 0, len(locations))}
	for i, location := range slices.Backward(locations) {
		frame := r.frame(location)
		if i == len(locations)-1 && len(frame.Lines) == 1 && frame.Lines[0].Function == model.CutName {
			stack.Cut = true
			continue
		}
		stack.Frames = append(stack.Frames, frame)
	}
	r.stacks[string(key)] = stack
	return stack
}

func (r *stackReader) frame(location *profile.Location) *model.Frame {
	if frame := r.frames[location]; frame != nil {
		return frame
	}
	frame := r.place(location)
	if lines := linesOf(location); len(lines) > 0 && !slices.Equal(lines, []model.Line{{Function: unnamed(frame)}}) {
		frame.Lines = lines
	}
	r.frames[location] = frame
	return frame
}

// unnamed returns the name that Write gives to a frame without a symbol.
func unnamed(frame *model.Frame) string {
	return (&model.Frame{Module: frame.Module, Address: frame.Address}).Names()[0]
}

func linesOf(location *profile.Location) []model.Line {
	var lines []model.Line
	for _, line := range slices.Backward(location.Line) {
		if function := line.Function; function != nil {
			name := cmp.Or(function.Name, function.SystemName)
			lines = append(lines, model.Line{Function: name, File: function.Filename, Number: int(line.Line)})
		}
	}
	return lines
}

// place returns a frame with the location's module and address. If the location
// has no lines, the frame gets those of the file that the mapping names.
func (r *stackReader) place(location *profile.Location) *model.Frame {
	mapping := location.Mapping
	if mapping == nil || mapping.File == "" && mapping.BuildID == "" {
		return &model.Frame{Address: location.Address}
	}
	if r.resolver == nil {
		return &model.Frame{Module: r.module(mapping.File, mapping.BuildID), Address: location.Address}
	}
	if r.binaries[mapping] == nil {
		r.binaries[mapping] = r.resolver.Open(symbol.Location{Path: mapping.File, BuildID: mapping.BuildID})
	}
	file := r.binaries[mapping]
	offset := location.Address - mapping.Start + mapping.Offset
	address, found := file.AddressOf(offset)
	if !found {
		// Only the file can turn an offset into an address. The build id is left
		// out so that a debug file cannot mistake the one for the other later.
		return &model.Frame{Module: r.module(mapping.File, ""), Address: offset}
	}
	frame := &model.Frame{Module: file.Module(), Address: address}
	if len(location.Line) == 0 {
		frame.Lines = file.Frame(address).Lines
	}
	return frame
}

func (r *stackReader) module(path, buildID string) *model.Module {
	module := model.Module{Path: path, BuildID: buildID}
	if r.modules[module] == nil {
		r.modules[module] = &module
	}
	return r.modules[module]
}
