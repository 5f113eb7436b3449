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
	// notableBytes is the memory from which on a missing figure is explained. As much
	// anonymous memory is worth a look by itself: it may be mmapped chunks.
	notableBytes = 16 << 20

	explicitAttempts = 8
	rationedAttempts = 2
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
func (s *Source) Open(target.Process) (source.Instance, bool) {
	return &instance{account: s.account}, true
}

// Close implements source.Source.
func (*Source) Close() error { return nil }

type instance struct {
	account *pace.Account
	last    outcome
}

// Close implements source.Instance. Nothing stays open between two walks.
func (*instance) Close() {}

// outcome is the last walk of a process.
type outcome struct {
	nodes []model.Node
	price price
	// activity is that of the process at the time, and lasting says whether the
	// nodes hold for as long as it does not run.
	activity uint64
	lasting  bool
}

// Collect implements source.Instance.
func (s *instance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail < model.Detailed || subject.Covered.Has(model.CategoryMalloc, source.Replaced) {
		return source.Result{}
	}
	maps := mappings(subject.Sample.Maps)
	volume := maps.volume()
	if volume.inArenas < smallestHeap && !volume.isNotable() || maps.allocatorData() == nil {
		return source.Result{}
	}
	var answer source.Result
	switch {
	case request.Explicit:
		answer.Nodes, _ = s.walk(ctx, subject, volume, explicitAttempts)
	case subject.Sample.Requested == 0 && subject.Covered.Has(model.CategoryMalloc, source.Sizes):
		// The heap profiler has already divided it. Only a walk shows what is left of our requests.
	default:
		answer.Nodes = s.walkIfAffordable(ctx, subject, volume)
	}
	if answer.WhyNoWalk() != "" {
		answer.Cover(model.CategoryMalloc, source.Unreadable)
	}
	return answer
}

func (s *instance) walkIfAffordable(ctx context.Context, subject source.Subject, volume volume) []model.Node {
	if s.last.lasting && s.last.activity == subject.Activity {
		return s.last.nodes
	}
	settle, isAffordable := s.account.Reserve(s.last.price.expected(volume.inArenas))
	if !isAffordable {
		return volume.excuse(errRationed)
	}
	nodes, cost := s.walk(ctx, subject, volume, rationedAttempts)
	settle(cost)
	return nodes
}

// walk returns the nodes of a process, and the CPU time that they took.
func (s *instance) walk(ctx context.Context, subject source.Subject, volume volume, attempts int) ([]model.Node, time.Duration) {
	var found usage
	var err error
	cost := pace.CPUCost(func() { found, err = walkProcess(ctx, subject, attempts) })
	if errors.Is(err, errExited) {
		return nil, cost
	}

	result := outcome{activity: subject.Activity, lasting: ctx.Err() == nil && !errors.Is(err, errChanged)}
	if err != nil {
		result.nodes = volume.excuse(err)
	} else if found.live+found.freeResident >= smallestHeap {
		result.nodes = found.nodes()
	}
	// A walk that was cut short says nothing of what a whole one costs.
	result.price = s.last.price
	if result.lasting {
		result.price = price{cost, volume.inArenas}
	}
	s.last = result
	return result.nodes, cost
}

func walkProcess(ctx context.Context, subject source.Subject, attempts int) (usage, error) {
	memory, err := openMemory(subject.Proc.PID, subject.Sample.Swap.OrZero() > 0)
	if err != nil {
		return usage{}, err
	}
	defer memory.close()
	w := walk{ctx: ctx, memory: memory, maps: subject.Sample.Maps, attempts: attempts}
	found, err := w.run()
	if errors.Is(err, errNotGlibc) {
		if name := w.maps.otherAllocator(); name != "" {
			err = fmt.Errorf("the program allocates with %s, and only glibc's malloc can be walked", name)
		}
	}
	return found, err
}

func (v volume) isNotable() bool { return v.inArenas+v.anonymous >= notableBytes }

func (v volume) excuse(err error) []model.Node {
	if !v.isNotable() {
		return nil
	}
	return excuse(explain(err))
}
