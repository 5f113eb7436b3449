package findings

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

func TestARequestedCollectionSettlesAHeapThatIsSeenFromOutside(t *testing.T) {
	for name, leaks := range map[string]int{"requested garbage collection": 1, "requested garbage collection (failed)": 0} {
		report := plot{
			dumps: 100, events: []model.Event{{Time: 80 * time.Second, Proc: 1, Kind: model.EventSpan, Name: name}},
			process: func(_ model.ProcessID, second int) model.ProcessSample {
				return holding(20+float64(second), sized("v8/heap", 10+float64(second)))
			},
		}.judge(t)
		if len(report.Leaks) != leaks || len(report.Doubts) != 1-leaks {
			t.Errorf("a %s gives %+v", name, report)
		}
	}
}

func TestEdenIsNoLeakEvenIfItIsSeldomRead(t *testing.T) {
	report := plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample {
		if second%4 != 0 {
			return holding(20 + float64(second))
		}
		return holding(20+float64(second), sized("java/heap/eden", float64(second)))
	}}.judge(t)
	if len(report.Leaks) > 0 {
		t.Errorf("got %+v", report)
	}
}

func TestAStackIsNamedOnlyForTheRowOfItsHeap(t *testing.T) {
	for row, named := range map[string]bool{"go/heap": true, "go/stacks": false, model.MallocLive: false} {
		leak := plot{
			dumps: 100, events: []model.Event{{Time: 80 * time.Second, Proc: 1, Kind: model.EventGC, Name: "go"}},
			process: func(_ model.ProcessID, second int) model.ProcessSample {
				p := holding(20+float64(second), sized(row, float64(second)))
				p.Profiles = profiled(map[string]float64{"main keep": 0.6 * float64(second)}).Profiles
				p.Profiles[0].Heap = wellknown.Go
				return p
			},
		}.judge(t).Leaks[0]
		if leak.Growth.Path != row || named != (leak.Growth.Frames != nil) {
			t.Errorf("growth of %s gives: %s", row, leak.Text)
		}
	}
}

func TestAProfileThatIsSeldomRenewedStillNamesTheStack(t *testing.T) {
	leak := onlyLeak(t, plot{
		dumps: 100, events: []model.Event{{Time: 90 * time.Second, Proc: 1, Kind: model.EventGC, Name: "major"}},
		process: func(_ model.ProcessID, second int) model.ProcessSample {
			p := holding(20+float64(second), sized("v8/heap/old_space", float64(second)))
			p.Profiles = profiled(map[string]float64{"main keep": float64(1 + second/90*90)}).Profiles
			p.Profiles[0].Heap = wellknown.V8
			return p
		},
	}.judge(t))
	if len(leak.Growth.Frames) != 2 {
		t.Errorf("no stack in: %s", leak.Text)
	}
}

func TestStrayReadingsOfWhatACollectionLeftNeitherHideNorMakeALeak(t *testing.T) {
	for slope, leaks := range map[float64]int{0.1: 1, 0: 0} {
		random := rand.New(rand.NewPCG(1, 2))
		report := plot{
			dumps: 120, events: []model.Event{{Time: 100 * time.Second, Proc: 1, Kind: model.EventGC, Name: "go"}},
			process: func(_ model.ProcessID, second int) model.ProcessSample {
				left, heap := 20+slope*float64(second), sized("go/heap", 40)
				if random.IntN(8) == 0 {
					left += 30 * (random.Float64() - 0.5)
				}
				heap.Entries = []model.Entry{{Name: "live_after_gc", Number: mebi(left)}}
				return holding(60, heap)
			},
		}.judge(t)
		if len(report.Leaks) != leaks {
			t.Errorf("%g MiB a second gives %+v", slope, report)
		}
	}
}

func TestANodeWhoseHeapGrowsInBurstsIsNotCleared(t *testing.T) {
	for name, c := range map[string]struct {
		heap   func(second int) int
		doubts int
	}{
		"two bursts":  {func(second int) int { return 10 + 10*(second/35) }, 1},
		"a warm-up":   {func(second int) int { return 10 + min(second/2, 15) }, 0},
		"small steps": {func(second int) int { return 100 + 10*(second/35) }, 1},
		// A leak could be filling these pages.
		"a large heap": {func(int) int { return 100 }, 1},
	} {
		report := plot{dumps: 100, process: func(_ model.ProcessID, second int) model.ProcessSample {
			return holding(float64(10+c.heap(second)), sized("v8/heap", float64(c.heap(second))))
		}}.judge(t)
		if len(report.Leaks) > 0 || len(report.Doubts) != c.doubts {
			t.Errorf("%s gives %+v", name, report)
		}
	}
}

// The footprint stands still while garbage comes and goes, so it cannot tell which profiles to compare.
func TestGarbageDoesNotTakeTheBlameForALeakBesideIt(t *testing.T) {
	leak := onlyLeak(t, plot{
		dumps: 120, events: []model.Event{{Time: 100 * time.Second, Proc: 1, Kind: model.EventGC, Name: "G1 full collection"}},
		process: func(_ model.ProcessID, second int) model.ProcessSample {
			p := holding(2000, sized("java/heap/old", float64(second)))
			garbage := 0.0
			if second%17 != 9 {
				garbage = 3 * float64(second)
			}
			p.Profiles = profiled(map[string]float64{"main keep": float64(second), "main parse": garbage}).Profiles
			p.Profiles[0].Heap = wellknown.Java
			return p
		},
	}.judge(t))
	if !slices.Contains(leak.Growth.Frames, "keep") {
		t.Errorf("the wrong stack in: %s", leak.Text)
	}
}

// Collections that drift against a program's batches leave a little more each round.
func TestARiseBelowTheSwingBetweenCollectionsIsNoLeak(t *testing.T) {
	for slope, leaks := range map[float64]int{0.03: 0, 0.3: 1} {
		report := plot{
			dumps: 120, events: []model.Event{{Time: 100 * time.Second, Proc: 1, Kind: model.EventGC, Name: "go"}},
			process: func(_ model.ProcessID, second int) model.ProcessSample {
				cycle, heap := second/7, sized("go/heap", 80)
				heap.Entries = []model.Entry{{Name: "live_after_gc", Number: mebi(22 - 4*float64(cycle%3) + slope*float64(7*cycle))}}
				return holding(100, heap)
			},
		}.judge(t)
		if len(report.Leaks) != leaks {
			t.Errorf("%g MiB a second gives %+v", slope, report)
		}
	}
}
