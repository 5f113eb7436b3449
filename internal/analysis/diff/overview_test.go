package diff

import (
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
)

func TestAnOverviewBlamesTheGrowthThatAProgramFreesOnItsWayOut(t *testing.T) {
	stack := &model.Stack{Frames: []*model.Frame{{Lines: []model.Line{
		{Function: "handle", File: "shop.cc", Number: 6}, {Function: "std::vector::push_back"},
	}}}}
	holding := func(bytes int64) []model.Profile {
		return []model.Profile{{Heap: "malloc", Samples: []model.Sample{{Stack: stack, AllocatedBytes: bytes}}}}
	}
	var memory model.Memory
	_ = memory.Begin(model.Info{})
	memory.Proc(model.ProcessInfo{ID: 1, Name: "shop"})
	for second, bytes := range []int64{0, 100 << 20, -1} {
		dump := &model.Dump{Time: time.Duration(second) * time.Second, Detail: model.Detailed, Settled: true}
		if size := model.Known(bytes + 1<<20); bytes >= 0 {
			counters := model.Counters{RSS: size, PSSAnon: size, Anonymous: size}
			dump.Processes = []model.ProcessSample{{Proc: 1, Counters: counters, Report: model.Report{Profiles: holding(bytes)}}}
		} else {
			dump.Departed = []model.Departure{{Proc: 1, Final: true, Profiles: holding(0)}}
		}
		memory.Dump(dump, footprint.Summarize(dump))
	}
	at := func(at explain.At) explain.Query { return explain.Query{Recording: &memory.Recording, At: at} }
	overview, err := Comparison{Before: at(explain.AtDump(0)), After: at(explain.AtLast)}.Overview()
	if err != nil {
		t.Fatal(err)
	}
	stacks := overview.Sections[len(overview.Sections)-1]
	blamed := stacks.Root.Lookup("shop", "malloc", "handle")
	if blamed == nil || blamed.Value.Change() != 100<<20 || overview.StacksTo != model.Known(1) ||
		stacks.Blamed[blamed] != (Detail{"shop.cc:6", "std::vector::push_back"}) {
		t.Errorf("got %+v with %+v, from dump %v", blamed, stacks.Blamed, overview.StacksTo)
	}
}
