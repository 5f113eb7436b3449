//go:build linux

package symbol

import (
	"path/filepath"
	"reflect"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func dumpOf(stacks ...*model.Stack) model.Dump {
	profiles := []model.Profile{{Heap: "malloc"}}
	for _, stack := range stacks {
		profiles[0].Samples = append(profiles[0].Samples, model.Sample{Stack: stack, AllocatedBytes: 7})
	}
	return model.Dump{
		Processes: []model.ProcessSample{{Report: model.Report{Profiles: profiles}}},
		Departed:  []model.Departure{{Profiles: profiles}},
	}
}

func TestFillGivesSymbolsLaterWithoutTouchingWhatIsShared(t *testing.T) {
	program := compileProgram(t)
	lines, module := answersOf(t, program), &model.Module{Path: "/absent/program", BuildID: buildIDOf(t, program)}
	hidden, _ := symbolOf(t, program, "hidden")
	generated := &model.Frame{Address: 0x77}
	stackWith := func(first, second []model.Line) *model.Stack {
		return &model.Stack{Cut: true, Frames: []*model.Frame{
			{Module: module, Address: hidden, Lines: first}, generated, {Module: module, Address: hidden + 1, Lines: second},
		}}
	}
	nameOnly := []model.Line{{Function: "hidden"}}
	complete := &model.Stack{Frames: []*model.Frame{generated}}
	original := dumpOf(stackWith(nil, nameOnly), complete, nil)

	resolver := newResolver(t, filepath.Dir(split(t, program, false)))
	first, second := original, original
	resolver.Fill(&first, nil)
	resolver.Fill(&second, nil)

	if !reflect.DeepEqual(first, dumpOf(stackWith(lines[hidden], lines[hidden+1]), complete, nil)) {
		t.Errorf("the stack is %q", first.Processes[0].Profiles[0].Samples[0].Stack.Names())
	}
	if !reflect.DeepEqual(original, dumpOf(stackWith(nil, nameOnly), complete, nil)) {
		t.Error("the original changed")
	}
	one, other := first.Processes[0].Profiles[0].Samples, second.Departed[0].Profiles[0].Samples
	if one[0].Stack != other[0].Stack || one[1].Stack != complete {
		t.Error("a stack did not keep its pointer")
	}
}

func TestFillUsesNoOtherBuild(t *testing.T) {
	program := compileProgram(t)
	hidden, _ := symbolOf(t, program, "hidden")
	for id, wantFilled := range map[string]bool{buildIDOf(t, program): true, "0123abcd": false, "": false, "../x": false} {
		stack := &model.Stack{Frames: []*model.Frame{{Module: &model.Module{Path: program, BuildID: id}, Address: hidden}}}
		dump := dumpOf(stack)
		newResolver(t, filepath.Dir(program)).Fill(&dump, nil)
		if filled := dump.Processes[0].Profiles[0].Samples[0].Stack != stack; filled != wantFilled {
			t.Errorf("with build id %q, filled is %v", id, filled)
		}
	}
}
