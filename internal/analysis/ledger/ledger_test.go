package ledger

import (
	"maps"
	"math/rand/v2"
	"testing"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
)

var known = model.Known

// builder makes a dump of one process.
type builder struct{ model.Dump }

func newBuilder() *builder {
	b := &builder{model.Dump{Heaps: wellknown.Heaps, Processes: []model.ProcessSample{{Proc: 1}}}}
	b.process().PSSAnon = known(0)
	return b
}

func (b *builder) process() *model.ProcessSample { return &b.Processes[0] }

func (b *builder) mapping(category string, rss, pss int64) *builder {
	p := b.process()
	p.Maps = append(p.Maps, model.Mapping{Category: category, RSS: rss, Anonymous: rss, PSS: pss})
	p.PSSAnon, p.Anonymous = known(p.PSSAnon.OrZero()+pss), known(p.Anonymous.OrZero()+rss)
	return b
}

func (b *builder) node(path string, size int64, ranges ...model.Range) *builder {
	b.process().Nodes = append(b.process().Nodes, model.Node{ID: model.NodeID(path), Path: path, Size: known(size), Ranges: ranges})
	return b
}

func (b *builder) allocated(path string, size int64, from string) *builder {
	link := from + "/__link" + string(rune('a'+len(b.process().Edges)))
	p := b.node(path, size).process()
	p.Nodes = append(p.Nodes, model.Node{ID: model.NodeID(link), Path: link})
	p.Edges = append(p.Edges, model.Edge{Source: model.NodeID(path), Target: model.NodeID(link)})
	return b
}

// segment adds an object that another process holds too.
func (b *builder) segment(name string, size int64) *builder {
	b.Objects = append(b.Objects, model.Object{ID: 1, File: model.FileID{Device: 1, Inode: 9}, Name: name, Size: known(size), Counted: true})
	b.process().Holdings = []model.Holding{{Object: 1}}
	b.Processes = append(b.Processes, model.ProcessSample{Proc: 2, Counters: model.Counters{PSSAnon: known(0)}, Holdings: []model.Holding{{Object: 1}}})
	return b
}

func (b *builder) owner(o model.Owner, module string, bytes int64) *builder {
	o.Module, o.Function, o.Bytes = module, "f", bytes
	b.process().Owners = append(b.process().Owners, o)
	return b
}

func (b *builder) expect(t *testing.T, want map[string]int64) {
	t.Helper()
	got := map[string]int64{}
	for _, row := range Analyze(&b.Dump).Rows(0) {
		got[row.Path] = row.Bytes
	}
	if !maps.Equal(got, want) {
		t.Errorf("the ledger is\n%v, want\n%v", got, want)
	}
}

func TestClaimsArePlacedInTheirCategories(t *testing.T) {
	b := newBuilder().mapping("go", 162, 162).mapping("malloc", 80, 70).mapping("anonymous", 7, 7).segment("shop-cache", 100).
		node("go/heap", 160).node("go/stacks", 2).allocated("cache/images", 120, "go/heap").node("malloc/live", 60).node("malloc/free", 20)
	b.process().PageTables = known(1)
	b.expect(t, map[string]int64{
		"go/heap/cache/images": 120, "go/heap/(unattributed)": 40, "go/stacks": 2,
		"malloc/live": 60, "malloc/free": 20, "malloc/(shared with other processes)": -10,
		"shared/shop-cache": 50, "anonymous/(unattributed)": 7, "page-tables": 1,
	})
}

func TestAnAllocatorSpillsIntoAnonymousMemoryAndNoFurther(t *testing.T) {
	newBuilder().mapping("malloc", 10, 10).mapping("anonymous", 50, 50).mapping("stacks", 5, 5).node("malloc/live", 100).
		expect(t, map[string]int64{"malloc/live": 100, "malloc/(claimed, not resident)": -40, "stacks": 5})
}

func TestCommittedIsNotResident(t *testing.T) {
	newBuilder().mapping("anonymous", 100, 100).node("buffers", 80, model.Range{Size: 80, Category: "anonymous", Resident: known(20)}).
		expect(t, map[string]int64{"anonymous/buffers": 80, "anonymous/(claimed, not resident)": -60, "anonymous/(unattributed)": 80})
}

func TestAMappedFileIsNoPartOfTheFootprint(t *testing.T) {
	newBuilder().mapping("anonymous", 10, 10).node("index", 80, model.Range{Size: 80, Category: "file", Resident: known(80)}).
		expect(t, map[string]int64{"file/index": 80, "file/(beside the footprint)": -80, "anonymous/(unattributed)": 10})
}

func TestAClaimWithNoCategoryIsSetAgainstTheWhole(t *testing.T) {
	base := func() *builder { return newBuilder().mapping("malloc", 70, 70).mapping("anonymous", 30, 30) }
	base().node("db/pages", 50).expect(t, map[string]int64{"db/pages": 50, "malloc/(unattributed)": 20, "anonymous/(unattributed)": 30})
	base().node("db/pages", 130).expect(t, map[string]int64{"db/pages": 130, "(claimed, not resident)": -30})
	base().mapping("code", 5, 5).mapping("stacks", 7, 7).node("db/pages", 130).
		expect(t, map[string]int64{"db/pages": 130, "(claimed, not resident)": -30, "code": 5, "stacks": 7})
}

func TestTheUserOfASegmentMayBeChargedMoreThanItsShare(t *testing.T) {
	b := newBuilder().segment("frames", 100).node("shared_memory/1", 100).node("video", 100)
	b.process().Nodes[0].Segment = b.Objects[0].File
	b.process().Edges = []model.Edge{{Source: model.NodeID("video"), Target: model.NodeID("shared_memory/1")}}
	b.expect(t, map[string]int64{"shared/frames/video": 100, "shared/frames/(shared with other processes)": -50})
}

func TestOwnersDivideOnlyWhatNobodyClaims(t *testing.T) {
	base := func() *builder {
		return newBuilder().mapping("anonymous", 100, 100).
			owner(model.Owner{MapsForHeap: true}, "vm", 30).owner(model.Owner{}, "small", 10).owner(model.Owner{}, "large", 50)
	}
	base().expect(t, map[string]int64{"mmap/vm/f": 30, "mmap/small/f": 10, "mmap/large/f": 50, "anonymous/(unattributed)": 10})
	base().node("go/heap", 30).expect(t, map[string]int64{"go/heap": 30, "mmap/vm/f": 10, "mmap/small/f": 10, "mmap/large/f": 50})
	base().node("db/pages", 70).expect(t, map[string]int64{"db/pages": 70, "mmap/small/f": 10, "mmap/large/f": 20})
}

func TestAnOwnerTakesItsPartOfAMergedMapping(t *testing.T) {
	newBuilder().mapping("malloc", 100, 100).owner(model.Owner{Category: "malloc"}, "app", 40).node("malloc/live", 50).
		expect(t, map[string]int64{"malloc/live": 50, "malloc/(unattributed)": 10, "mmap/app/f": 40})
}

func TestBlocksThatAForkSharesCostNoOwnerItsShare(t *testing.T) {
	newBuilder().mapping("anonymous", 200, 100).owner(model.Owner{}, "app", 50).node("malloc/live", 100).
		expect(t, map[string]int64{"malloc/live": 100, "malloc/(shared with other processes)": -50, "mmap/app/f": 50})
}

func TestAnOwnerHasItsSwappedBytes(t *testing.T) {
	b := newBuilder().mapping("anonymous", 10, 10).owner(model.Owner{Swapped: 30}, "app", 40)
	b.process().Maps[0].SwapPSS, b.process().SwapPSS = known(30), known(30)
	if rows := Analyze(&b.Dump).Rows(0); len(rows) != 1 || rows[0] != (Row{Path: "mmap/app/f", Bytes: 40, Swapped: 30}) {
		t.Errorf("got %v", rows)
	}
}

func TestSwapIsAColumn(t *testing.T) {
	b := newBuilder().mapping("malloc", 10, 10)
	b.process().Maps[0].SwapPSS, b.process().SwapPSS = known(30), known(30)
	if rows := Analyze(&b.Dump).Rows(0); len(rows) != 1 || rows[0] != (Row{Path: "malloc/(unattributed)", Bytes: 40, Swapped: 30}) {
		t.Errorf("got %v", rows)
	}
}

func TestEveryLedgerSumsToItsFootprintAndHasOnlyLeaves(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	pick := func(words ...string) string { return words[random.IntN(len(words))] }
	category := func() string { return pick("malloc", "go", "stacks", "anonymous", "code", "file", "shared/s") }
	path := func() string {
		return pick("malloc", "go", "anonymous", "shared", "tracing", "global", "shared_memory", "app") + pick("", "/live", "/heap", "/s/t", "/(unattributed)")
	}
	for range 3000 {
		b := newBuilder().segment("s", random.Int64N(1000))
		for range random.IntN(5) {
			rss := random.Int64N(1000)
			b.mapping(category(), rss, rss/(1+random.Int64N(3)))
		}
		b.process().PSSAnon = b.process().PSSAnon.Plus(known(random.Int64N(5)))
		for range random.IntN(8) {
			switch size := random.Int64N(1000); random.IntN(3) {
			case 0:
				b.node(path(), size)
			case 1:
				b.allocated(path(), size, path())
			case 2:
				b.node(path(), size, model.Range{Size: uint64(size), Category: category(), Resident: known(size / 3)})
			}
		}
		for range random.IntN(4) {
			o := model.Owner{Category: pick("", category()), MapsForHeap: random.IntN(2) == 0, Swapped: random.Int64N(9) - 2}
			b.owner(o, pick("a", "b", ""), random.Int64N(1000)-100)
		}
		analyzed := Analyze(&b.Dump)
		rows, sum := analyzed.Rows(0), int64(0)
		for _, row := range rows {
			sum += row.Bytes
			for _, other := range rows {
				if other.Path != row.Path && model.Under(other.Path, row.Path) {
					t.Fatalf("%q is no leaf in %v", row.Path, rows)
				}
			}
		}
		if want := analyzed.Footprint.Shares[0].Bytes().OrZero(); sum != want {
			t.Fatalf("%v sums to %d, want %d\n%+v", rows, sum, want, b.process())
		}
	}
}
