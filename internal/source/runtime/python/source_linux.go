package python

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// leastAge is how old a small process must be to be examined. That spares the many short processes of a
// build, in which no leak is judged.
const leastAge = 1500 * time.Millisecond

// collectorPath is the node with the counters of the cycle collector.
const collectorPath = wellknown.Python + "/gc"

// Factory declares the source, which reports on the objects and the collector of every CPython process.
var Factory = source.Factory{
	Name: "python", Rank: source.Runtime, Heaps: model.Heaps{wellknown.PythonHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		return pythonSource{host, host.Budget().Account(weight, firstCredit, maxCredit)}, nil
	},
}

type pythonSource struct {
	host    source.Host
	account *pace.Account
}

func (s pythonSource) Open(p target.Process) (source.Instance, bool) {
	return &process{host: s.host, target: p, counter: counter{account: s.account}}, true
}

func (pythonSource) Close() error { return nil }

var _ source.Forcer = (*process)(nil)

// process is the source.Instance of any process, since a program may load Python at any time.
type process struct {
	host   source.Host
	target target.Process
	// isExamined is true once runtime has been looked for. That stays nil in other programs.
	isExamined bool
	finder     finder
	runtime    atomic.Pointer[runtime]
	counter    counter
	// collections is the count of full ones at the last reading that had it.
	collections model.Amount
	// state is the address of the collector's, once it is found.
	state uint64
	// entries is the last reading, and activity that of the process then.
	entries  []model.Entry
	activity uint64
	// isWanted is true once a collection has been forced. Only then are the pools worth measuring.
	isWanted atomic.Bool
}

// Close implements source.Instance.
func (*process) Close() {}

// Collect implements source.Instance.
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) (result source.Result) {
	age := time.Since(p.host.Start()) - subject.Proc.Start
	bytes, maps := privateBytes(subject.Sample), subject.Sample.Maps
	isWorthIt := request.Detail > model.Background && (age >= leastAge || bytes >= notableBytes || request.Explicit)
	if isWorthIt && !p.CanForce() && (!p.isExamined || len(maps) > 0) {
		p.examine(maps)
	}
	found := p.runtime.Load()
	switch {
	case found == nil && bytes >= notableBytes && isPyPy(maps):
		return explainAbsence(errPyPy, bytes)
	case found == nil:
		return result
	}
	if p.entries == nil || p.activity != subject.Activity || request.Explicit {
		var pools []model.Mapping
		if request.Explicit && p.isWanted.Load() {
			pools = subject.Sample.Maps
		}
		p.entries, p.activity = p.read(ctx, pools), subject.Activity
	}
	if found.objects != nil {
		result = p.counter.collect(ctx, p.target, found.objects, subject, request)
	} else if request.Detail == model.Detailed {
		result = explainAbsence(found.uncountable, bytes)
	}
	result.Nodes = append(slices.Clip(result.Nodes), model.NewNode(collectorPath, model.Amount{}, p.entries...))
	return result
}

func (p *process) examine(maps []model.Mapping) {
	if len(maps) == 0 {
		maps, _ = p.target.Mappings()
	}
	p.isExamined = true
	p.runtime.Store(p.finder.find(p.target, maps))
}

// read returns the collector's counters, or none if they cannot be read. It also measures the pools
// among maps, if given any.
func (p *process) read(ctx context.Context, maps []model.Mapping) []model.Entry {
	entries := []model.Entry{}
	layout := p.runtime.Load().layout
	if layout == nil {
		return entries
	}
	memory, err := p.target.OpenMemory()
	if err != nil {
		return entries
	}
	defer memory.Close()
	if p.state == 0 {
		p.state, _ = layout.findCollector(memory, p.runtime.Load().address)
	}
	c, err := layout.readCollector(memory, p.state)
	if err != nil {
		p.state = 0
		return entries
	}
	if before, known := p.collections.Get(); known && c.fullCollections > before {
		// The interpreter keeps no times, so the event stands where the collection was noticed.
		p.host.Event(p.target.Info().PID, model.Event{
			Time: time.Since(p.host.Start()), Kind: model.EventGC, Name: "full collection", Meaning: model.FullCollection,
		})
	}
	p.collections = model.Known(c.fullCollections)
	entries = append(entries, model.NumberEntry(model.CyclesEntry, "cycles", c.fullCollections),
		model.NumberEntry(model.UncollectedEntry, model.UnitObjects, c.uncollected()))
	if len(maps) > 0 {
		if bytes, known := measurePools(ctx, memory, maps).Get(); known {
			entries = append(entries, model.BytesEntry(model.SmallObjectsEntry, bytes))
		}
	}
	return entries
}

// CanForce implements source.Forcer.
func (p *process) CanForce() bool { return p.runtime.Load() != nil }

// ForceCollection implements source.Forcer. The interpreter collects at a point of its own choosing,
// as it always does.
func (p *process) ForceCollection(ctx context.Context) error {
	mem, err := target.OpenWritable(p.target)
	if err != nil {
		return err
	}
	defer mem.Close()
	memory, err := p.target.OpenMemory()
	if err != nil {
		return err
	}
	defer memory.Close()
	layout := p.runtime.Load().layout
	if layout == nil {
		return errUnknownCollector
	}
	pid := p.target.Info().PID
	p.isWanted.Store(true)
	// A collection writes to each object, and so copies the pages that a fork left shared.
	shared := procfs.ParseRollup(procfs.Text(pid, "smaps_rollup")).SharedDirty.OrZero()
	cost := headroom.Cost{Resident: shared, Cause: "the pages that it shares"}
	if err := headroom.Check(pid, cost, ""); err != nil {
		return err
	}
	// It is found afresh, since an interpreter that was shut down has freed its state.
	state, err := layout.findCollector(memory, p.runtime.Load().address)
	if err != nil {
		return err
	}
	before, err := layout.readCollector(mem, state)
	switch {
	case err != nil || before.isDue:
		return err
	case !before.isEnabled || max(before.thresholds[0], before.thresholds[oldest]) > madeDue/2:
		return errors.New("the program has switched its collector off; have it call gc.collect() now and then")
	}
	if err := layout.makeDue(&before, mem, state); err != nil {
		return errors.New("its memory may not be written")
	}
	source.AwaitCollection(ctx, func() bool {
		now, err := layout.readCollector(mem, state)
		return err != nil || now.fullCollections != before.fullCollections
	})
	return nil
}
