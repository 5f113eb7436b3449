package budget

import (
	"bytes"
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/testenv"
)

// world makes up dumps, each a little different from the one before.
type world struct {
	*rand.Rand
	processes []model.ProcessSample
}

func oneOf[T any](w *world, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *world) rarely(n int) bool { return w.IntN(n) == 0 }

func (w *world) size() int64 { return w.Int64N(1 << w.IntN(24)) }

func (w *world) amount() model.Amount {
	if w.rarely(60) {
		return oneOf(w, model.Amount{}, model.Known(-5), model.Known(1<<41+1), model.Known(1<<55+1), model.Known(1<<57), model.Known(1<<58), model.Known(1<<61))
	}
	return model.Known(w.size())
}

func (w *world) path() string {
	root := oneOf(w, "cache", "cache", "pool", "pool", "queue", "index")
	if w.rarely(4) {
		root = oneOf(w, "malloc", "go", "global", "shared_memory", "tracing", "anonymous", "shared", "code", "winheap", "", ledger.Rounding)
	}
	if w.rarely(150) {
		root = "partition_alloc"
	}
	if w.rarely(20) {
		return root + oneOf(w, "", "/", "/a", "/live", "/heap", "/a/__link", "/a/<unspecified>", "//a", "/token=hunter2abcdef", "/token=other9abcdef")
	}
	return root + "/" + oneOf(w, "a", "b", "live") + "/" + fmt.Sprint(w.IntN(40))
}

func (w *world) category() string {
	if w.rarely(40) {
		return oneOf(w, "cache", "pool/a", "queue/b/1")
	}
	return oneOf(w, "malloc", "malloc", "go", "anonymous", "stacks", "code", "file", "shared/ring")
}

func (w *world) node() model.Node {
	node := model.NewNode(w.path(), w.amount())
	switch w.IntN(50) {
	case 0:
		node.Weak = true
	case 1:
		node.Segment = model.FileID{Device: 1, Inode: 1}
	case 2:
		node.Ranges = []model.Range{{Size: uint64(w.size()), Category: w.category(), Resident: w.amount()}}
	case 3:
		node.Kind, node.View = model.KindHeap, w.rarely(2)
	case 4:
		node.Size, node.Entries = model.Amount{}, []model.Entry{model.TextEntry(model.RestEntry, "the rest")}
	case 5:
		node = model.NewNode(model.TracingRoot, w.amount(), model.BytesEntry("resident_size", w.size()))
	case 6, 7, 8, 9:
		node.Entries = []model.Entry{model.NumberEntry("count", model.UnitCount, w.size())}
	case 10:
		node.ID = uint64(w.IntN(3))
	}
	return node
}

func (w *world) nodeID(p *model.ProcessSample) uint64 {
	if w.rarely(3) && len(w.processes) > 0 {
		p = &w.processes[w.IntN(len(w.processes))]
	}
	if len(p.Nodes) == 0 || w.rarely(8) {
		return model.NodeID(w.path())
	}
	return oneOf(w, p.Nodes...).ID
}

// reshape changes something that is more than a value.
func (w *world) reshape(p *model.ProcessSample) {
	switch n := w.IntN(len(p.Nodes) + 1); w.IntN(14) {
	case 0:
		p.Edges = append(p.Edges, model.Edge{Source: w.nodeID(p), Target: w.nodeID(p), Importance: w.Int32N(2)})
	case 1:
		p.Edges = p.Edges[:len(p.Edges)/2]
	case 2: // its view of a segment that others have too
		view, segment := model.NewNode("shared_memory/ring", w.amount()), model.NewNode("global/ring", w.amount())
		view.Segment = model.FileID{Device: 1, Inode: 1}
		user := w.node()
		p.Nodes, p.Holdings = append(p.Nodes, view, segment, user), []model.Holding{{Object: 1, PSS: w.size(), RSS: w.size()}}
		p.Edges = append(p.Edges, model.Edge{Source: view.ID, Target: segment.ID}, model.Edge{Source: user.ID, Target: view.ID})
	case 3:
		p.Maps = append(p.Maps, model.Mapping{Start: w.Uint64(), Category: w.category()})
	case 4:
		p.Requested, p.RequestedPath = w.size(), w.path()
		if n < len(p.Nodes) {
			p.RequestedPath = p.Nodes[n].Path
		}
	case 5:
		p.Nodes = p.Nodes[:n]
	case 6:
		if n < len(p.Nodes) { // the same row, with other columns
			path := p.Nodes[n].Path
			p.Nodes[n] = w.node()
			p.Nodes[n].Path, p.Nodes[n].ID = path, model.NodeID(path)
		}
	default:
		p.Nodes = slices.Insert(p.Nodes, n, w.node())
	}
}

func (w *world) advance(p *model.ProcessSample) {
	if w.rarely(12) {
		w.reshape(p)
	}
	for i := range p.Nodes {
		node := &p.Nodes[i]
		if w.rarely(5) {
			node.Size = model.Known(w.size())
			if w.rarely(10) {
				node.Size = w.amount()
			}
		}
		if len(node.Entries) > 0 && w.rarely(2) {
			node.Entries[0].Number = w.size()
		}
		if len(node.Entries) > 0 && w.rarely(20) {
			node.Entries[0] = model.TextEntry("password", oneOf(w, "", "swordfish"))
		}
		if len(node.Ranges) > 0 && w.rarely(2) {
			node.Ranges[0].Resident = w.amount()
		}
	}
	p.Counters = model.Counters{PageTables: model.Known(w.size()), PSSAnon: model.Known(0)}
	for i := range p.Maps {
		m := &p.Maps[i]
		if w.rarely(3) {
			m.PSS = 8 * w.size()
			m.RSS = m.PSS + w.size()
			m.Anonymous = m.RSS
		}
		p.PSSAnon, p.Anonymous = p.PSSAnon.Plus(model.Known(m.PSS)), model.Known(p.Anonymous.OrZero()+m.RSS)
	}
	p.Gone = w.rarely(80)
	if w.rarely(40) {
		p.Counters = model.Counters{}
	}
}

func (w *world) record(t *testing.T, dumps int) *model.Recording {
	var file memoryFile
	sink := census.NewWriter(&file)
	_ = sink.Begin(model.Info{})
	for id := range model.ProcessID(4) {
		sink.Proc(model.ProcessInfo{ID: id + 1, Name: oneOf(w, "server", "worker")})
		p := model.ProcessSample{Proc: id + 1, Maps: []model.Mapping{{Category: model.CategoryMalloc}}}
		for range w.IntN(16) {
			w.reshape(&p)
		}
		w.processes = append(w.processes, p)
	}
	for n := range dumps {
		dump := &model.Dump{Time: time.Duration(n) * time.Second, Detail: oneOf(w, model.Light, model.Detailed, model.Detailed), Settled: true, Heaps: wellknown.Heaps}
		dump.Objects = []model.Object{{ID: 1, File: model.FileID{Device: 1, Inode: 1}, Name: "ring", Size: model.Known(w.size()), Counted: true}}
		for i := range w.processes {
			w.advance(&w.processes[i])
			if !w.rarely(30) {
				dump.Processes = append(dump.Processes, w.processes[i])
			}
		}
		if w.rarely(100) {
			dump.Processes = append(dump.Processes, w.processes[0])
		}
		if w.rarely(20) { // out of turn, so that it is stored after a later one
			dump.Time -= 2500 * time.Millisecond
		}
		sink.Dump(dump, footprint.Summarize(dump))
	}
	if err := sink.End(&model.End{}); err != nil {
		t.Fatal(err)
	}
	recording, err := census.Read(&file, int64(file.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return program.WithoutArguments(recording.Rewritten(secret.Masker{}))
}

type memoryFile struct{ bytes.Buffer }

func (f *memoryFile) ReadAt(into []byte, at int64) (int, error) {
	return bytes.NewReader(f.Bytes()).ReadAt(into, at)
}

// plainValue is what the tables `ledger` and `nodes` show of a path in one process.
func plainValue(analyzed *ledger.AnalyzedDump, i int, path Pattern) model.Amount {
	if path.Text == "" {
		return analyzed.Footprint.Shares[i].Bytes()
	}
	var inLedger, inNodes model.Amount
	for _, row := range analyzed.Rows(i) {
		if matches, _ := path.MatchesPath(row.Path); matches && !isCoarse(row.Path, analyzed.Dump.Detail) {
			inLedger = model.Known(inLedger.OrZero() + row.Bytes)
		}
	}
	first, end := analyzed.Graph.Of(analyzed.Dump.Processes[i].Proc)
	for _, node := range analyzed.Graph.Nodes[first:end] {
		if _, exactly := path.MatchesPath(node.Path); exactly && node.Size.IsKnown() && cmp.Or(node.Unit, model.UnitBytes) == model.UnitBytes {
			inNodes = model.Known(inNodes.OrZero() + explain.EffectiveSize(&node).Or(node.Size).OrZero())
		}
	}
	return inLedger.Or(inNodes)
}

func TestTheScanGivesTheValuesOfTheWholeLedgerAndOwnership(t *testing.T) {
	testenv.Long(t, "it checks random recordings for seconds")
	paths := strings.Fields(`* */* */*/* cache cache/* cache/a cache/*/1? pool/a pool/*/* queue index/b malloc malloc/* go anonymous
		shared/ring shared/*/* shared_memory code */(unattributed) */*/(unattributed) (* */token=\*\*\* */token=\*\*\*2`)
	var compared, folded int
	for seed := range uint64(40) {
		w := &world{Rand: rand.New(rand.NewPCG(seed, 17))}
		// Every fourth is long enough for a second segment.
		recording := w.record(t, []int{300, 60, 60, 60}[seed%4])
		var meters []*meter
		for _, path := range append(paths, "") {
			part := Part{Each: true}
			if err := part.Path.UnmarshalText([]byte(path)); err != nil && path != "" {
				t.Fatal(err)
			}
			meters = append(meters, newMeter(part, recording, recording, window{}))
		}
		reader := newReader(recording, meters)
		for n := 0; n < len(recording.Dumps); n += oneOf(w, 1, 1, 1, 1, 1, 2, 7) {
			glance, err := reader.scan(n)
			dump, loadErr := recording.Load(n)
			if err != nil || loadErr != nil {
				t.Fatal(err, loadErr)
			}
			if !reflect.DeepEqual(glance.Dump, dump) {
				t.Fatalf("seed %d: dump %d is scanned as\n%+v, and loaded as\n%+v", seed, n, glance.Dump, dump)
			}
			fast, plain := reader.folder.Fold(glance), ledger.Analyze(dump)
			for i := range dump.Processes {
				folded += len(dump.Processes[i].Nodes) - len(fast.Dump.Processes[i].Nodes)
				compared += len(dump.Processes[i].Nodes)
			}
			for set, got := range reader.take(n, fast) {
				var want []value
				for i, process := range dump.Processes {
					if bytes := plainValue(plain, i, meters[set].Path); !process.Gone && (bytes.IsKnown() || plain.Footprint.Shares[i].Known) {
						want = append(want, value{process.Proc, bytes})
					}
				}
				if !slices.Equal(got.values, want) {
					t.Fatalf("seed %d, dump %d, path %q: got %v, want %v", seed, n, meters[set].Path.Text, got.values, want)
				}
			}
		}
	}
	t.Logf("%d of %d nodes were folded", folded, compared)
	if folded < compared/10 || folded > compared*9/10 {
		t.Error("that leaves one of the two ways nearly untested")
	}
}
