package calltree

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// Frames says which frames of a stack are shown. The empty value shows all.
type Frames string

// The choices of frames. Generated code counts as native, since no function of the program is known for it.
const (
	AllFrames     Frames = "all"
	ManagedFrames Frames = "managed"
	NativeFrames  Frames = "native"
)

// IsAll reports whether no frame is left out.
func (f Frames) IsAll() bool { return f != ManagedFrames && f != NativeFrames }

// Select returns a profile with only those frames. A stack that has none gets one that says so, and totals
// stay as they are.
func (f Frames) Select(profile model.Profile) model.Profile {
	if f.IsAll() {
		return profile
	}
	none := &model.Frame{Lines: []model.Line{{Function: "(no " + string(f) + " frames)"}}}
	isLeftOut := func(frame *model.Frame) bool { return isManaged(frame) != (f == ManagedFrames) }
	selected := map[*model.Stack]*model.Stack{nil: nil}
	profile.Samples = slices.Clone(profile.Samples)
	for i, sample := range profile.Samples {
		stack, known := selected[sample.Stack]
		if !known {
			stack = &model.Stack{Frames: slices.DeleteFunc(slices.Clone(sample.Stack.Frames), isLeftOut), Cut: sample.Stack.Cut}
			if len(stack.Frames) == 0 {
				stack.Frames = []*model.Frame{none}
			}
			selected[sample.Stack] = stack
		}
		profile.Samples[i].Stack = stack
	}
	return profile
}

func isManaged(frame *model.Frame) bool { return frame.Kind == model.FrameManaged }

// MixesFrames reports whether a stack of a profile has both managed and native frames.
func MixesFrames(profile model.ProcessProfile) bool {
	isNative := func(frame *model.Frame) bool { return !isManaged(frame) }
	return slices.ContainsFunc(profile.Samples, func(s model.Sample) bool {
		return s.Stack != nil && slices.ContainsFunc(s.Stack.Frames, isManaged) &&
			slices.ContainsFunc(s.Stack.Frames, isNative)
	})
}
