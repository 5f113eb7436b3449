package allocator

import (
	"cmp"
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
	// smallestHeap is the least that is worth a walk, and rows of the ledger.
	smallestHeap = 256 << 10
	// notableBytes is the memory from which on a missing result is explained. As much
	// anonymous memory is worth a look by itself: it may be blocks with a mapping each.
	notableBytes = 16 << 20

	// A heap that keeps changing is tried so many times, in a dump that was asked for and in others.
	explicitAttempts  = 8
	scheduledAttempts = 2
)

// NewFactory declares the source that walks the heaps of some allocators in detailed dumps.
func NewFactory(allocators ...Allocator) source.Factory {
	return source.Factory{
		Name: "allocator", Rank: source.Allocator,
		New: func(host source.Host, options source.Options) (source.Source, error) {
			if source.WithHeap(options) {
				// Heaps were asked for, so those that the profiler cannot see need not save up for their first walks.
				return &Source{allocators, host.Budget().Account(weight, maxCredit, maxCredit)}, nil
			}
			return New(host, allocators...), nil
		},
	}
}

// Source holds the part of the CPU budget from which all walks are paid.
type Source struct {
	allocators []Allocator
	account    *pace.Account
}

// New returns a source that has done nothing yet.
func New(host source.Host, allocators ...Allocator) *Source {
	return &Source{allocators, newAccount(host.Budget())}
}

// Open implements source.Source.
func (s *Source) Open(process target.Process) (source.Instance, bool) {
	return &instance{Source: s, process: process}, true
}

// Close implements source.Source.
func (*Source) Close() error { return nil }

// instance walks the heaps of one process, and keeps the last result.
type instance struct {
	*Source
	process target.Process
	walkers []Walker // one for each allocator, from the first detailed dump on
	last    outcome
}

// Close implements source.Instance. Nothing stays open between two walks.
func (*instance) Close() {}

// outcome is the last walk of a process.
type outcome struct {
	result source.Result
	cost   walkCost
	// activity is that of the process at the time, and lasting says whether the
	// result holds for as long as it does not run.
	activity uint64
	lasting  bool
}

// plan is what the mappings of a process say of its heaps.
type plan struct {
	maps Mappings
	// present indexes the allocators that the process has.
	present []int
	// bytes is what the cost of walking them grows with.
	bytes     int64
	isNotable bool
}

// Collect implements source.Instance.
func (p *instance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail < model.Detailed || subject.Covered.Has(model.CategoryMalloc, source.Replaced) {
		return source.Result{}
	}
	plan := p.detect(subject.Sample.Maps)
	switch {
	case plan.present == nil || plan.bytes < smallestHeap && !plan.isNotable:
	case request.Explicit:
		result, _ := p.walk(ctx, subject, plan, explicitAttempts)
		return result
	case subject.Sample.Requested == 0 && subject.Covered.Has(model.CategoryMalloc, source.Sizes):
		// The heap profiler has already divided it. Only a walk shows what is left of our requests.
	default:
		return p.walkIfAffordable(ctx, subject, plan)
	}
	return source.Result{}
}

func (p *instance) detect(maps Mappings) plan {
	unclaimed := maps.Unclaimed()
	found := plan{maps: maps, isNotable: unclaimed >= notableBytes}
	if unclaimed < smallestHeap {
		return found
	}
	for i, allocator := range p.allocators {
		if len(p.walkers) == i {
			p.walkers = append(p.walkers, allocator.Open(p.process))
		}
		if bytes, isPresent := p.walkers[i].Detect(maps); isPresent {
			found.present, found.bytes = append(found.present, i), found.bytes+bytes
		}
	}
	return found
}

func (p *instance) walkIfAffordable(ctx context.Context, subject source.Subject, plan plan) source.Result {
	if p.last.lasting && p.last.activity == subject.Activity {
		return p.last.result
	}
	settle, isAffordable := p.account.Reserve(p.last.cost.expected(plan.bytes))
	if !isAffordable {
		result := plan.explainFailure(errOverBudget)
		result.Regions = p.last.result.Regions
		return result
	}
	result, cost := p.walk(ctx, subject, plan, scheduledAttempts)
	settle(cost)
	return result
}

// walk returns the result for a process, and the CPU time that it took.
func (p *instance) walk(
	ctx context.Context, subject source.Subject, plan plan, attempts int,
) (source.Result, time.Duration) {
	var heaps []heap
	var err error
	cost := pace.CPUCost(func() { heaps, err = p.measure(ctx, plan, attempts) })
	if errors.Is(err, target.ErrExited) {
		return source.Result{}, cost
	}

	// A walk that was cut short says nothing of what a whole one costs.
	next := outcome{activity: subject.Activity, cost: p.last.cost}
	next.lasting = ctx.Err() == nil && !errors.Is(err, ErrChanged)
	if next.lasting {
		next.cost = walkCost{cost, plan.bytes}
	}
	if err != nil {
		next.result = plan.explainFailure(err)
	} else if heaps != nil {
		next.result = describe(heaps)
	}
	metadata := next.result.Node(model.MallocMetadata)
	if metadata != nil && subject.Covered.Has(model.CategoryMalloc, source.Sizes) {
		// The heap profiler's sizes stand, and it counts these bytes among the free ones.
		metadata.Entries = append(metadata.Entries, model.BytesEntry(model.ResidentEntry, metadata.Size.OrZero()))
		metadata.Size = model.Amount{}
	}
	p.last = next
	return next.result, cost
}

// measure returns the heaps that are worth a row. One that fails is passed over only if the others
// explain nearly all the memory that could be malloc's, since their sum would mislead.
func (p *instance) measure(ctx context.Context, plan plan, attempts int) (heaps []heap, failure error) {
	memory, err := p.process.OpenMemory()
	if err != nil {
		return nil, fmt.Errorf("its memory cannot be opened (%w)", err)
	}
	defer memory.Close()
	isAnyUsed, unexplained := false, plan.maps.Unclaimed()
	for _, i := range plan.present {
		walk := Walk{Context: ctx, Memory: memory, Maps: plan.maps, Attempts: attempts}
		usage, err := walk.confirm(p.walkers[i])
		walk.release()
		switch {
		case errors.Is(err, ErrUnused):
			continue
		case err != nil:
			failure = cmp.Or(failure, err)
		case usage.Live+usage.FreeResident >= smallestHeap:
			heaps = append(heaps, heap{p.allocators[i].Name(), usage})
			unexplained -= int64(usage.Resident())
		}
		isAnyUsed = true
	}
	const negligibleDivisor = 20
	switch name := plan.maps.otherAllocator(); {
	case !isAnyUsed && name != "":
		return nil, fmt.Errorf("the program allocates with %s, whose heap memcensus cannot walk", name)
	case !isAnyUsed:
		return nil, ErrUnused
	case heaps != nil && unexplained <= plan.maps.Unclaimed()/negligibleDivisor:
		return heaps, nil
	}
	return heaps, failure
}

// explainFailure returns the reason for a failed walk, if the heap is large enough to be missed.
func (p plan) explainFailure(err error) source.Result {
	if !p.isNotable {
		return source.Result{}
	}
	return explainAbsence(err)
}
