package agent

import (
	"fmt"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

type function int

func (f function) Frame() *model.Frame {
	return &model.Frame{Lines: []model.Line{{Function: fmt.Sprint("f", int(f))}}}
}

func TestEqualStacksAndFramesAreShared(t *testing.T) {
	table := NewStackTable[function]()
	inner, outer := table.Index(7), table.Index(3)
	whole, cut := table.Intern([]uint32{inner, outer}, false), table.Intern([]uint32{inner, outer}, true)
	name := table.Namer()
	if table.Intern([]uint32{table.Index(7), outer}, false) != whole || name(whole).Frames[0] != name(cut).Frames[0] {
		t.Error("a stack or a frame exists twice")
	}
	if got := fmt.Sprint(name(whole).Names(), name(cut).Names()); got != "[f3 f7] [(cut) f3 f7]" {
		t.Errorf("got %s", got)
	}
}

func TestAFullTableKeepsWhatItHasAndTakesNoMore(t *testing.T) {
	table := NewStackTable[function]()
	known := table.Intern([]uint32{table.Index(1)}, false)
	table.frames = maxFrames
	if !table.IsFull() || table.Intern([]uint32{1}, false) != known || table.Intern([]uint32{1, 1}, false) != table.Unknown() {
		t.Error("the limit on frames does not hold")
	}
	for f := range function(MaxLocations) {
		table.Index(f)
	}
	if table.Index(MaxLocations) != 0 || table.Index(1) != 1 {
		t.Error("the limit on locations does not hold")
	}
}
