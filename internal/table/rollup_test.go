package table

import (
	"maps"
	"strconv"
	"testing"
)

func TestRollUpKeepsTheSumAndNamesWhatIsNotable(t *testing.T) {
	process := &Tree{}
	for i := range 100 {
		process.Add([]string{"malloc/explicit/window-objects/top(a)/image" + strconv.Itoa(i)}, 10, 1)
		process.Add([]string{"malloc/explicit/small" + strconv.Itoa(i)}, 1, 0)
	}
	process.Add([]string{"stacks/main"}, 5, 5)
	process.rollUp(200)

	got := map[string][2]int64{}
	for _, row := range process.Children {
		got[row.Name] = [2]int64{row.Value, row.Before}
	}
	want := map[string][2]int64{
		"malloc/explicit/window-objects/top(a)": {1000, 100}, "malloc/explicit/(the rest)": {100, 0}, "stacks": {5, 5},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
