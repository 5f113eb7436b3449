package python

import (
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// leastAge spares the many short processes of a build, in which no leak is judged.
const leastAge = 1500 * time.Millisecond

// Source reports on the collector of every CPython process.
type Source struct {
	host      source.Host
	processes sync.Map // by model.ProcID; a nil *process is no Python
}

type process struct {
	runtime
	// state is the address of the collector's, once it is found.
	state uint64
	// entries is the last reading, and activity that of the process then.
	entries  []model.Entry
	activity uint64
	// isWanted is true once a collection has been forced. Only then are the pools worth measuring.
	isWanted atomic.Bool
}

var _ interface {
	source.Source
	source.Forcer
} = (*Source)(nil)

// New returns a source that has looked at no process yet.
func New(host source.Host) *Source { return &Source{host: host} }

// Name implements source.Source.
func (*Source) Name() string { return "python" }

func (s *Source) find(proc model.ProcessInfo) (p *process, isMet bool) {
	value, isMet := s.processes.Load(proc.ID)
	p, _ = value.(*process)
	return p, isMet
}

// Collect implements source.Source.
func (s *Source) Collect(ctx context.Context, subject source.Subject, request source.Request) (answer source.Result) {
	p, isMet := s.find(subject.Proc)
	if !isMet && request.Detail > model.Background && time.Since(s.host.Start())-subject.Proc.Start >= leastAge {
		p = s.meet(subject)
	}
	if p == nil {
		return answer
	}
	if p.entries == nil || p.activity != subject.Activity || request.Explicit {
		var pools []model.Mapping
		if request.Explicit && p.isWanted.Load() {
			pools = subject.Kernel.Maps
		}
		p.entries, p.activity = p.read(ctx, subject.Proc.PID, pools), subject.Activity
	}
	answer.Nodes = []model.Node{model.NewNode(collectorPath, model.Amount{}, p.entries...)}
	return answer
}

func (s *Source) meet(subject source.Subject) (p *process) {
	maps := subject.Kernel.Maps
	if len(maps) == 0 {
		maps, _ = procfs.ReadMaps(subject.Proc.PID)
	}
	if found := findRuntime(subject.Proc.PID, maps); found != nil {
		p = &process{runtime: *found}
	}
	s.processes.Store(subject.Proc.ID, p)
	return p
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
	if err != nil || !p.isKnown {
		return entries
	}
	if p.state == 0 {
		p.state, _ = findCollector(memory, p.address)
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
func (s *Source) CanForce(proc model.ProcessInfo) bool {
	p, _ := s.find(proc)
	return p != nil
}

// ForceCollection implements source.Forcer. The interpreter collects at a point of its own choosing, as it always does.
func (s *Source) ForceCollection(ctx context.Context, proc model.ProcessInfo) error {
	p, _ := s.find(proc)
	mem, memory, release, err := open(proc.PID, os.O_RDWR)
	defer release()
	switch {
	case err != nil:
		return err
	case p == nil || !procfs.StillRuns(proc):
		return errors.New("it has ended")
	case !p.isKnown:
		return errUnknownCollector
	}
	p.isWanted.Store(true)
	// A collection writes to each object, and so copies the pages that a fork left shared.
	shared := procfs.ParseRollup(procfs.Text(proc.PID, "smaps_rollup")).SharedDirty.OrZero()
	if err := headroom.Check(proc.PID, source.Cost{Resident: shared, Cause: "the pages that it shares"}, ""); err != nil {
		return err
	}
	// It is found afresh, since an interpreter that was shut down has freed its state.
	state, err := findCollector(memory, p.address)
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

// Forget implements source.Source.
func (s *Source) Forget(proc model.ProcessInfo) { s.processes.Delete(proc.ID) }

// Close implements source.Source. Nothing stays open between two dumps.
func (*Source) Close() error { return nil }
