package footprint

import (
	"math/rand/v2"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
)

var known = model.Known

func process(id model.ProcessID, anonymous int64, holdings ...model.Holding) model.ProcessSample {
	p := model.ProcessSample{Proc: id, Holdings: holdings}
	p.PSSAnon, p.PSSShmem = known(anonymous), known(0)
	for _, holding := range holdings {
		p.PSSShmem = p.PSSShmem.Plus(known(holding.PSS))
	}
	return p
}

func TestSharesOfAnObjectSumToItsSize(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		size := random.Int64N(1 << 40)
		dump := &model.Dump{Objects: []model.Object{{ID: 1, Size: known(size), Counted: true}}}
		for i, unmapped := 0, size; i <= random.IntN(64); i++ {
			mapped := random.Int64N(unmapped/2 + 1)
			unmapped -= mapped
			dump.Processes = append(dump.Processes, process(model.ProcessID(i+1), 0, model.Holding{Object: 1, PSS: mapped}))
		}
		footprint := Measure(dump)
		rest := func(i int) int64 { return footprint.Shares[i].Shared() - dump.Processes[i].Holdings[0].PSS }
		if spread := rest(0) - rest(len(dump.Processes)-1); footprint.Total != size || spread < 0 || spread > 1 || footprint.LowerBound {
			t.Fatalf("an object of %d gives %+v", size, footprint)
		}
	}
}

func TestAnObjectThatIsMappedDuringADumpIsCountedOnce(t *testing.T) {
	// Each was read just before the next mapped all of it.
	const size = 48 << 20
	dump := &model.Dump{Objects: []model.Object{{ID: 1, Size: known(size), Counted: true}}}
	for id := range model.ProcessID(4) {
		dump.Processes = append(dump.Processes, process(id+1, 0, model.Holding{Object: 1, PSS: size / int64(id+1), RSS: size}))
	}
	if footprint := Measure(dump); footprint.Total != size || footprint.ObjectBytes[0] != size || footprint.LowerBound || footprint.Shares[3].Shared() <= 0 {
		t.Errorf("got %+v", footprint)
	}
}

func TestSwapIsCountedOnce(t *testing.T) {
	// The object's size covers its swapped pages, and SwapPss leaves them out.
	p := process(1, 100, model.Holding{Object: 1, PSS: 30})
	p.Swap, p.SwapPSS = known(80+70), known(40)
	footprint := Measure(&model.Dump{Processes: []model.ProcessSample{p}, Objects: []model.Object{{ID: 1, Size: known(100), Counted: true}}})
	if footprint.Total != 100+40+100 || footprint.Shares[0].Swapped != 40 {
		t.Errorf("got %+v", footprint)
	}
}

func TestHugePagesAreCountedOnce(t *testing.T) {
	for _, size := range []model.Amount{known(2048 + 2), known(0), {}} {
		dump := &model.Dump{Objects: []model.Object{{ID: 1, Kind: model.Hugetlb, Size: size, Counted: true}}}
		for id, private := range []int64{0, 2, 0} {
			p := process(model.ProcessID(id+1), 10)
			p.Hugetlb, p.Holdings = known(2048+private), []model.Holding{{Object: 1, PSS: private, RSS: 2048 + private}}
			dump.Processes = append(dump.Processes, p)
		}
		if footprint := Measure(dump); footprint.Total != 30+2048+2 || footprint.LowerBound == size.IsKnown() {
			t.Errorf("with the size %v: %+v", size, footprint)
		}
	}
}

func TestUnknownIsNotZero(t *testing.T) {
	oldKernel := model.ProcessSample{Proc: 2, Counters: model.Counters{RSS: known(50), PageTables: known(1)}}
	footprint := Measure(&model.Dump{Processes: []model.ProcessSample{{Proc: 1, Missing: "hidden"}, oldKernel}})
	if footprint.Shares[0].Bytes().IsKnown() || footprint.Total != 51 || !footprint.LowerBound || !footprint.Estimated || footprint.FileBacked.IsKnown() {
		t.Errorf("got %+v", footprint)
	}
	if gone := Measure(&model.Dump{Processes: []model.ProcessSample{{Proc: 1, Gone: true}}}); gone.LowerBound {
		t.Error("a process that has gone has no memory to miss")
	}
}

func TestTheObserverIsDiscounted(t *testing.T) {
	p := process(1, 100, model.Holding{Object: 1, PSS: 8})
	p.Nodes = []model.Node{{Path: model.TracingRoot, Entries: []model.Entry{{Name: "resident_size", Number: 7}}}}
	footprint := Measure(&model.Dump{Processes: []model.ProcessSample{p}, Objects: []model.Object{{ID: 1, Size: known(16), Observer: true}}})
	if footprint.Total != 93 || footprint.Observer != 7+16 {
		t.Errorf("got %+v", footprint)
	}
}
