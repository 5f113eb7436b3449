package viewmodel

import (
	"fmt"
	"maps"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
)

// flames is an archive that keeps the boxes of flame graphs.
type flames map[string]map[string]int64

func (f flames) Add(_ string, params Params, response any) error {
	if flame, isFlame := response.(*Flame); isFlame && len(flame.Depth) > 0 {
		f[fmt.Sprint(params)] = boxes(flame)
	}
	return nil
}

func (flames) Used() float64 { return 0 }

func TestAnExportJoinsAnInterpretersHeapsAndHasEachChoiceOfFrames(t *testing.T) {
	script := &model.Frame{Kind: model.FrameManaged, Lines: []model.Line{{Function: "script"}}}
	native := &model.Frame{Lines: []model.Line{{Function: "native"}}}
	var dumps []*model.Dump
	for n := range int64(2) {
		profile := func(heap string, bytes int64, frames ...*model.Frame) model.Profile {
			return model.Profile{Heap: heap, Samples: []model.Sample{{Stack: &model.Stack{Frames: frames}, AllocatedBytes: n * bytes}}}
		}
		process := sized(1, (n+1)<<20)
		process.Profiles = []model.Profile{profile("small", 100, script), profile("malloc", 200, script, native)}
		dumps = append(dumps, &model.Dump{
			Time: time.Duration(n) * time.Second, Processes: []model.ProcessSample{process},
			Heaps: model.Heaps{{Name: "small", SpillsToMalloc: true}},
		})
	}
	stored := flames{}
	if _, err := New(Subject{Source: Fixed("test", record([]model.ProcessInfo{{ID: 1}}, dumps, nil))}).Export(stored); err != nil {
		t.Fatal(err)
	}
	for frames, want := range map[string]map[string]int64{
		"":        {"script": 300, "script native": 200},
		"managed": {"script": 300},
		"native":  {"native": 200, "(no native frames)": 100},
	} {
		for _, since := range []string{"", "0"} {
			params := with(Params{"at": "1"}, Params{"since": since, "frames": frames})
			if got := stored[fmt.Sprint(params)]; !maps.Equal(got, want) {
				t.Errorf("%v has %v, want %v", params, got, want)
			}
		}
	}
}
