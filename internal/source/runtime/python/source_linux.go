package python

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// leastAge spares the many short processes of a build, in which no leak is judged.
const leastAge = 1500 * time.Millisecond

// Factory declares the source, which reports on the collector of every CPython process.
var Factory = source.Factory{
	Name: "python", Rank: source.Runtime, Heaps: model.Heaps{wellknown.PythonHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) { return pythonSource{host}, nil },
}

type pythonSource struct{ host source.Host }

func (s pythonSource) Open(p target.Process) (source.Instance, bool) {
	return &process{host: s.host, proc: p.Info()}, true
}

func (pythonSource) Close() error { return nil }

var _ source.Forcer = (*process)(nil)

type process struct {
	host source.Host
	proc model.ProcessInfo
	// isExamined is true once runtime has been looked for. That stays nil in other programs.
	isExamined bool
	runtime    atomic.Pointer[runtime]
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
func (p *process) Collect(ctx context.Context, subject source.Subject, request source.Request) (answer source.Result) {
	if !p.isExamined && request.Detail > model.Background && time.Since(p.host.Start())-subject.Proc.Start >= leastAge {
		p.examine(subject.Sample.Maps)
	}
	if !p.CanForce() {
		return answer
	}
	if p.entries == nil || p.activity != subject.Activity || request.Explicit {
		var pools []model.Mapping
		if request.Explicit && p.isWanted.Load() {
			pools = subject.Sample.Maps
		}
		p.entries, p.activity = p.read(ctx, subject.Proc.PID, pools), subject.Activity
	}
	answer.Nodes = []model.Node{model.NewNode(collectorPath, model.Amount{}, p.entries...)}
	return answer
}

func (p *process) examine(maps []model.Mapping) {
	if len(maps) == 0 {
		maps, _ = procfs.ReadMaps(p.proc.PID)
	}
	p.isExamined = true
	p.runtime.Store(findRuntime(p.proc.PID, maps))
}

// open returns the memory of a process, which stays that of this address space whatever becomes of the pid.
func open(pid, mode int) (mem *os.File, memory reader, release func(), err error) {
	mem, memErr := os.OpenFile(procfs.Path(pid, "mem"), mode, 0)
	pagemap, pagemapErr := os.Open(procfs.Path(pid, "pagemap"))
	return mem, reader{mem, pagemap}, func() { _, _ = mem.Close(), pagemap.Close() }, cmp.Or(memErr, pagemapErr)
}

// read returns no figures for a collector that cannot be read. It measures the pools among maps, if given any.
func (p *process) read(ctx context.Context, pid int, maps []model.Mapping) []model.Entry {
	entries := []model.Entry{}
	_, memory, release, err := open(pid, os.O_RDONLY)
	defer release()
	if err != nil || !p.runtime.Load().isKnown {
		return entries
	}
	if p.state == 0 {
		p.state, _ = findCollector(memory, p.runtime.Load().address)
	}
	c, err := readCollector(memory, p.state)
	if err != nil {
		p.state = 0
		return entries
	}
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

// ForceCollection implements source.Forcer. The interpreter collects at a point of its own choosing, as it always does.
func (p *process) ForceCollection(ctx context.Context) error {
	proc := p.proc
	mem, memory, release, err := open(proc.PID, os.O_RDWR)
	defer release()
	switch {
	case err != nil:
		return err
	case !procfs.StillRuns(proc):
		return errors.New("it has ended")
	case !p.runtime.Load().isKnown:
		return errUnknownCollector
	}
	p.isWanted.Store(true)
	// A collection writes to each object, and so copies the pages that a fork left shared.
	shared := procfs.ParseRollup(procfs.Text(proc.PID, "smaps_rollup")).SharedDirty.OrZero()
	if err := headroom.Check(proc.PID, headroom.Cost{Resident: shared, Cause: "the pages that it shares"}, ""); err != nil {
		return err
	}
	// It is found afresh, since an interpreter that was shut down has freed its state.
	state, err := findCollector(memory, p.runtime.Load().address)
	if err != nil {
		return err
	}
	before, err := readCollector(mem, state)
	switch {
	case err != nil || before.isDue:
		return err
	case !before.isEnabled || max(before.thresholds[0], before.thresholds[oldest]) > madeDue/2:
		return errors.New("the program has switched its collector off; have it call gc.collect() now and then")
	}
	if err := before.makeDue(mem, state); err != nil {
		return errors.New("its memory may not be written")
	}
	source.AwaitCollection(ctx, func() bool {
		now, err := readCollector(mem, state)
		return err != nil || now.fullCollections != before.fullCollections
	})
	return nil
}
