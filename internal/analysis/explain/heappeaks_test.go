package explain

import (
	"testing"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

func TestEachHeapHasItsOwnPeak(t *testing.T) {
	profiles := func(heap string, bytes int64) []model.Profile {
		return []model.Profile{{Heap: heap, Samples: []model.Sample{{Stack: &model.Stack{}, AllocatedBytes: bytes}}}}
	}
	running := func(heap string, bytes int64) model.Dump {
		return model.Dump{Processes: []model.ProcessSample{{Proc: 1, Report: model.Report{Profiles: profiles(heap, bytes)}}}}
	}
	dumps := []model.Dump{running("v8", 3), running("v8", 20), running("go", 4), running("java", 100), {Departed: []model.Departure{
		{Proc: 2, Final: true, Profiles: profiles("go", 9)}, {Proc: 3, Final: true, Profiles: profiles("go", 8)},
	}}}
	recording := &model.Recording{Load: func(n int) (*model.Dump, error) { return &dumps[n], nil }}
	for i := range dumps {
		recording.Dumps = append(recording.Dumps, footprint.Summarize(&dumps[i]))
	}
	want := map[string]int64{"java": 100, "v8": 20, "go": 9}
	for name, count := range map[string]int{"": len(want), "java": 1, "v8": 1, "go": 1} {
		heaps, err := Query{Recording: recording, At: AtPeak, Heap: name}.HeapsToShow(calltree.LiveBytes)
		if err != nil || len(heaps) != count {
			t.Fatalf("%q has %d heaps: %v", name, len(heaps), err)
		}
		for _, heap := range heaps {
			if got := heap.Inverted(calltree.LiveBytes).Value; got != want[heap.Name] {
				t.Errorf("with %q named, %s has %d bytes", name, heap.Name, got)
			}
		}
	}
}

func TestMappingsGoLastBesideAHeapThatReserves(t *testing.T) {
	for reserves, want := range map[bool]string{false: model.MmapHeap, true: "toy"} {
		dump := &model.Dump{Heaps: model.Heaps{{Name: "toy", Reserves: reserves}}, Processes: []model.ProcessSample{{Proc: 1}}}
		for heap, bytes := range map[string]int64{"toy": 1, model.MmapHeap: 100} {
			profile := model.Profile{Heap: heap, Samples: []model.Sample{{Stack: &model.Stack{}, AllocatedBytes: bytes}}}
			dump.Processes[0].Profiles = append(dump.Processes[0].Profiles, profile)
		}
		recording := &model.Recording{
			Dumps: []model.Totals{footprint.Summarize(dump)}, Load: func(int) (*model.Dump, error) { return dump, nil },
		}
		if heaps, err := (Query{Recording: recording, At: AtPeak}).Heaps(calltree.LiveBytes); err != nil || heaps[0].Name != want {
			t.Errorf("with Reserves %v the heaps are %v, %v", reserves, heaps, err)
		}
	}
}
