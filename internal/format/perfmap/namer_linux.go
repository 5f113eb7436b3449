package perfmap

import (
	"cmp"
	"encoding/binary"
	"maps"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

func isPending(frame *model.Frame) bool {
	return frame.Kind == model.FrameGenerated && frame.Address != 0
}

// namer remembers what the stacks of one process have been turned into.
type namer struct {
	stacks map[*model.Stack]*namedStack
	// Equal frames and stacks are one pointer. A function has a line in the map for each time it was compiled.
	byName  map[string]*model.Frame
	byLine  map[model.Line]*model.Frame
	numbers map[*model.Frame]uint32
	byKey   map[string]*model.Stack
}

type namedStack struct {
	// frames has those of the original, with the names found so far. It is nil once none is pending.
	frames []*model.Frame
	result *model.Stack
	// version is that of the map when the names were last looked for.
	version int
}

func newNamer() *namer {
	return &namer{
		stacks: map[*model.Stack]*namedStack{}, byName: map[string]*model.Frame{},
		byLine: map[model.Line]*model.Frame{}, numbers: map[*model.Frame]uint32{}, byKey: map[string]*model.Stack{},
	}
}

// name is Map.Name. lookUp returns the name of each of some sorted addresses, or "".
func (n *namer) name(profiles []model.Profile, version int, lookUp func([]uint64) []string) {
	due, wanted := map[*model.Stack]*namedStack{}, map[uint64]bool{}
	for _, profile := range profiles {
		for i := range profile.Samples {
			stack := profile.Samples[i].Stack
			named := n.stacks[stack]
			if named == nil {
				named = &namedStack{frames: slices.Clone(stack.Frames)}
				n.stacks[stack] = named
			} else if named.frames == nil || named.version == version {
				continue
			}
			named.version, due[stack] = version, named
			for _, frame := range named.frames {
				if isPending(frame) {
					wanted[frame.Address] = true
				}
			}
		}
	}
	addresses := slices.Sorted(maps.Keys(wanted))
	names := lookUp(addresses)
	for stack, named := range due {
		for i, frame := range named.frames {
			if at, _ := slices.BinarySearch(addresses, frame.Address); isPending(frame) && names[at] != "" {
				named.frames[i] = n.frame(names[at])
			}
		}
		named.result = n.intern(stack, named.frames)
		if !slices.ContainsFunc(named.frames, isPending) {
			named.frames = nil
		}
	}
	for i := range profiles {
		profiles[i].Samples = n.merge(profiles[i].Samples)
	}
}

func (n *namer) frame(name string) *model.Frame {
	if n.byName[name] == nil {
		frame := frameOf(name)
		n.byName[name] = cmp.Or(n.byLine[frame.Lines[0]], frame)
		n.byLine[frame.Lines[0]] = n.byName[name]
	}
	return n.byName[name]
}

// intern returns the stack that an original has become. Of a run of generated code that has no names, or
// the same name, one frame is left.
func (n *namer) intern(original *model.Stack, frames []*model.Frame) *model.Stack {
	if !slices.ContainsFunc(original.Frames, func(f *model.Frame) bool { return f.Kind == model.FrameGenerated }) {
		return original
	}
	stack := &model.Stack{Cut: original.Cut}
	key := strconv.AppendBool(nil, stack.Cut)
	for _, frame := range frames {
		if isPending(frame) {
			frame = Unnamed
		}
		last := len(stack.Frames) - 1
		if frame.Kind == model.FrameGenerated && last >= 0 && stack.Frames[last] == frame {
			continue
		}
		if n.numbers[frame] == 0 {
			n.numbers[frame] = uint32(len(n.numbers) + 1)
		}
		stack.Frames, key = append(stack.Frames, frame), binary.LittleEndian.AppendUint32(key, n.numbers[frame])
	}
	if n.byKey[string(key)] == nil {
		n.byKey[string(key)] = stack
	}
	return n.byKey[string(key)]
}

// merge gives samples their new stacks, and adds each to the first that differs from it only in its counters.
func (n *namer) merge(samples []model.Sample) []model.Sample {
	type row struct {
		stack             *model.Stack
		thread, reporters string
		reported          model.Amount
	}
	merged, positions := samples[:0], map[row]int{}
	for _, sample := range samples {
		original := sample.Stack
		sample.Stack = n.stacks[original].result
		if sample.Stack != original {
			key := row{sample.Stack, sample.Thread, sample.Reporters, sample.Reported}
			if at, known := positions[key]; known {
				merged[at].Add(&sample, 1)
				continue
			}
			positions[key] = len(merged)
		}
		merged = append(merged, sample)
	}
	return merged
}
