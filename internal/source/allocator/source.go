package glibc

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// smallestHeap is the least that is worth a walk, and two rows of the ledger.
	smallestHeap = 256 << 10
	// notableBytes is the memory from which on a missing result is explained. As much
	// anonymous memory is worth a look by itself: it may be mmapped chunks.
	notableBytes = 16 << 20

	// An arena that keeps changing is walked so many times, in a dump that was asked for and in others.
	explicitAttempts  = 8
	scheduledAttempts = 2
)

// Factory declares the source, which walks the heaps of glibc processes in detailed dumps.
var Factory = source.Factory{
	Name: "glibc", Rank: source.Allocator,
	New: func(host source.Host, _ source.Options) (source.Source, error) { return New(host), nil },
}

// Source holds the part of the CPU budget from which all walks are paid.
type Source struct{ account *pace.Account }

// New returns a source that has done nothing yet.
func New(host source.Host) *Source { return &Source{newAccount(host.Budget())} }

// Open implements source.Source.
func (s *Source) Open(process target.Process) (source.Instance, bool) {
	return &instance{process: process, account: s.account}, true
}

// Close implements source.Source.
func (*Source) Close() error { return nil }

// instance walks the heap of one process, and keeps the last result.
type instance struct {
	process target.Process
	account *pace.Account
	last    outcome
}

// Close implements source.Instance. Nothing stays open between two walks.
func (*instance) Close() {}

// outcome is the last walk of a process.
type outcome struct {
	nodes []model.Node
	cost  walkCost
	// activity is that of the process at the time, and lasting says whether the
	// nodes hold for as long as it does not run.
	activity uint64
	lasting  bool
}

// Collect implements source.Instance.
func (p *instance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail < model.Detailed || subject.Covered.Has(model.CategoryMalloc, source.Replaced) {
		return source.Result{}
	}
	maps := mappings(subject.Sample.Maps)
	volume := maps.volume()
	if volume.inArenas < smallestHeap && !volume.isNotable() || maps.allocatorData() == nil {
		return source.Result{}
	}
	var result source.Result
	switch {
	case request.Explicit:
		result.Nodes, _ = p.walk(ctx, subject, volume, explicitAttempts)
	case subject.Sample.Requested == 0 && subject.Covered.Has(model.CategoryMalloc, source.Sizes):
		// The heap profiler has already divided it. Only a walk shows what is left of our requests.
	default:
		result.Nodes = p.walkIfAffordable(ctx, subject, volume)
	}
	if result.WhyNoWalk() != "" {
		result.Cover(model.CategoryMalloc, source.Unreadable)
	}
	return result
}

func (p *instance) walkIfAffordable(ctx context.Context, subject source.Subject, volume volume) []model.Node {
	if p.last.lasting && p.last.activity == subject.Activity {
		return p.last.nodes
	}
	settle, isAffordable := p.account.Reserve(p.last.cost.expected(volume.inArenas))
	if !isAffordable {
		return volume.explainFailure(errOverBudget)
	}
	nodes, cost := p.walk(ctx, subject, volume, scheduledAttempts)
	settle(cost)
	return nodes
}

// walk returns the nodes of a process, and the CPU time that they took.
func (p *instance) walk(
	ctx context.Context, subject source.Subject, volume volume, attempts int,
) ([]model.Node, time.Duration) {
	var found usage
	var err error
	cost := pace.CPUCost(func() { found, err = walkProcess(ctx, p.process, subject.Sample.Maps, attempts) })
	if errors.Is(err, target.ErrExited) {
		return nil, cost
	}

	result := outcome{activity: subject.Activity, lasting: ctx.Err() == nil && !errors.Is(err, errChanged)}
	if err != nil {
		result.nodes = volume.explainFailure(err)
	} else if found.live+found.freeResident >= smallestHeap {
		result.nodes = found.nodes()
	}
	// A walk that was cut short says nothing of what a whole one costs.
	result.cost = p.last.cost
	if result.lasting {
		result.cost = walkCost{cost, volume.inArenas}
	}
	p.last = result
	return result.nodes, cost
}

func walkProcess(ctx context.Context, process target.Process, maps mappings, attempts int) (usage, error) {
	memory, err := process.OpenMemory()
	if err != nil {
		return usage{}, fmt.Errorf("its memory cannot be opened (%w)", err)
	}
	defer memory.Close()
	w := walk{ctx: ctx, memory: memory, maps: maps, attempts: attempts}
	found, err := w.run()
	if errors.Is(err, errNotGlibc) {
		if name := w.maps.otherAllocator(); name != "" {
			err = fmt.Errorf("the program allocates with %s, and only glibc's malloc can be walked", name)
		}
	}
	return found, err
}

func (v volume) isNotable() bool { return v.inArenas+v.anonymous >= notableBytes }

// explainFailure returns the reason for a failed walk, if the heap is large enough to be missed.
func (v volume) explainFailure(err error) []model.Node {
	if !v.isNotable() {
		return nil
	}
	return noWalkNodes(explain(err))
}
