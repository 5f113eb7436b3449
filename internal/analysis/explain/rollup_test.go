package explain

import (
	"maps"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/tree"
)

func TestRollUpKeepsTheSumAndNamesWhatIsNotable(t *testing.T) {
	process, before := &tree.Sum{}, map[*tree.Sum]int64{}
	add := func(path string, now, earlier int64) {
		process.Child(path).Value, before[process.Child(path)] = now, earlier
	}
	for i := range 100 {
		add("malloc/explicit/window-objects/top(a)/image"+strconv.Itoa(i), 10, 1)
		add("malloc/explicit/small"+strconv.Itoa(i), 1, 0)
	}
	add("stacks/main", 5, 5)
	rollUp(process, before, 200)

	got := map[string][2]int64{}
	for _, row := range process.Children {
		got[row.Name] = [2]int64{row.Value, before[row]}
	}
	want := map[string][2]int64{
		"malloc/explicit/window-objects/top(a)": {1000, 100}, "malloc/explicit/(the rest)": {100, 0}, "stacks": {5, 5},
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
