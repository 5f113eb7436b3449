package viewmodel

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func TestEachDeclaredHeapHasAColourOfItsOwnWhateverItsSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		dump := &model.Dump{Heaps: model.Heaps{wellknown.GoHeap, wellknown.JavaHeap, wellknown.V8Heap, {Name: "absent"}}}
		process := model.ProcessSample{Proc: 1}
		process.Heaps = model.Heaps{{Name: "zebra"}, {Name: "aardvark"}, {Name: "third"}, {Name: "loud", Colour: 200}}
		for _, name := range []string{"malloc", "java", "zebra", "aardvark", "third", "cache"} {
			size := model.Known(rapid.Int64Range(1, 1<<30).Draw(t, name))
			process.Nodes = append(process.Nodes, model.Node{ID: model.NodeID(name), Path: name, Size: size})
		}
		dump.Processes = append(dump.Processes, process)
		palette := ask[*Overview](t, record([]model.ProcessInfo{{ID: 1}}, []*model.Dump{dump}, nil), "overview", nil).Palette

		// The third made-up heap passes over java's colour, and takes that of v8, which has no memory here.
		want := map[string]int{"malloc": 0, "go": 2, "java": 4, "v8": 6, "aardvark": 5, "third": 8, "zebra": 6, "loud": 1}
		for name, colour := range want {
			if got, has := palette.Categories[name]; !has || got != colour {
				t.Errorf("%s has the colour %d (%v), want %d", name, got, has, colour)
			}
		}
		if _, has := palette.Categories["absent"]; has || !slices.Equal(palette.Spare, []int{4, 2, 3, 7, 1, 0}) {
			t.Errorf("the palette is %+v", palette)
		}
	})
}

func TestANodeIsGreyByItsRoleAndNotByItsName(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		grey := rapid.SampledFrom([]string{"heap-unclassified", "leftover"}).Draw(t, "grey")
		process := model.ProcessSample{Proc: 1}
		process.Heaps = wellknown.FirefoxHeaps
		if grey == "leftover" {
			process.Heaps = model.Heaps{{Name: "explicit", Parts: []model.Part{{Path: grey, Role: model.RoleUnclassified}}}}
		}
		for _, path := range []string{"explicit/heap-unclassified", "explicit/leftover"} {
			process.Nodes = append(process.Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: model.Known(1)})
		}
		recording := record([]model.ProcessInfo{{ID: 1}}, []*model.Dump{{Processes: []model.ProcessSample{process}}}, nil)
		rows := ask[*TreeTable](t, recording, "breakdown", nil).Rows[0].Children
		isWrong := func(row *Row) bool { return (row.Hue == "category:(unattributed)") != (row.Name == grey) }
		if len(rows) != 2 || slices.ContainsFunc(rows, isWrong) {
			t.Errorf("only %s should be grey, of %d rows", grey, len(rows))
		}
	})
}
