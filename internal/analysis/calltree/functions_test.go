package calltree

import (
	"fmt"
	"slices"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

func TestARecursiveFunctionCountsOnce(t *testing.T) {
	var stacks Stacks
	add := func(value int64, names ...string) {
		stack := &model.Stack{}
		for _, name := range names {
			stack.Frames = append(stack.Frames, &model.Frame{Lines: []model.Line{{Function: name}}})
		}
		stacks.Add(stack, value, stacks.Label("a process"))
	}
	add(10, "main", "parse", "parse")
	add(5, "main", "parse", "copy")
	add(1)
	totals := stacks.Totals()
	var got []string
	for _, id := range totals.Ranked {
		got = append(got, fmt.Sprint(stacks.Functions[id].Name, " ", totals.ByFunction[id].Self, totals.ByFunction[id].Value))
	}
	want := []string{"parse 10 15", "copy 5 5", model.CutName + " 1 1", "main 0 15"}
	if !slices.Equal(got, want) || totals.All.Value != 16 {
		t.Errorf("got %q of %d, want %q of 16", got, totals.All.Value, want)
	}
}
