package glibc

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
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

// Source walks the heaps of glibc processes in detailed dumps.
type Source struct {
	start time.Time

	mutex  sync.Mutex
	ration ration
	last   map[model.ProcessID]outcome
}

// outcome is the last walk of a process.
type outcome struct {
	nodes []model.Node
	price price
	// activity is that of the process at the time, and lasting says whether the
	// nodes hold for as long as it does not run.
	activity uint64
	lasting  bool
}

// New returns a source that has done nothing yet.
func New() *Source {
	return &Source{start: time.Now(), ration: ration{credit: firstCredit}, last: map[model.ProcessID]outcome{}}
}

// Name implements source.Source.
func (s *Source) Name() string { return "glibc" }

// Collect implements source.Source.
func (s *Source) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail < model.Detailed || subject.Earlier.Dialect != model.DialectRanges {
		return source.Result{}
	}
	maps := mappings(subject.Kernel.Maps)
	volume := maps.volume()
	if volume.inArenas < smallestHeap && !volume.isNotable() || maps.allocatorData() == nil {
		return source.Result{}
	}
	var answer source.Result
	switch {
	case request.Explicit:
		answer.Nodes, _ = s.walk(ctx, subject, volume, explicitAttempts)
	case subject.Kernel.Requested == 0 &&
		slices.ContainsFunc(subject.Earlier.Nodes, func(n model.Node) bool { return n.Path == model.MallocLive }):
		// The heap profiler has already divided it. Only a walk shows what is left of our requests.
	default:
		answer.Nodes = s.walkIfAffordable(ctx, subject, volume)
	}
	return answer
}

func (s *Source) walkIfAffordable(ctx context.Context, subject source.Subject, volume volume) []model.Node {
	s.mutex.Lock()
	last := s.last[subject.Proc.ID]
	current := last.lasting && last.activity == subject.Activity
	expected := last.price.expected(volume.inArenas)
	affordable := !current && s.ration.reserve(time.Since(s.start), expected)
	s.mutex.Unlock()
	switch {
	case current:
		return last.nodes
	case !affordable:
		return volume.excuse(errRationed)
	}

	nodes, cost := s.walk(ctx, subject, volume, rationedAttempts)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.ration.settle(expected, cost)
	return nodes
}

// walk returns the nodes of a process, and the CPU time that they took.
func (s *Source) walk(ctx context.Context, subject source.Subject, volume volume, attempts int) ([]model.Node, time.Duration) {
	var found usage
	var err error
	cost := source.CPUCost(func() { found, err = walkProcess(ctx, subject, attempts) })
	if errors.Is(err, errExited) {
		return nil, cost
	}

	result := outcome{activity: subject.Activity, lasting: ctx.Err() == nil && !errors.Is(err, errChanged)}
	if err != nil {
		result.nodes = volume.excuse(err)
	} else if found.live+found.freeResident >= smallestHeap {
		result.nodes = found.nodes()
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	// A walk that was cut short says nothing of what a whole one costs.
	result.price = s.last[subject.Proc.ID].price
	if result.lasting {
		result.price = price{cost, volume.inArenas}
	}
	s.last[subject.Proc.ID] = result
	return result.nodes, cost
}

func walkProcess(ctx context.Context, subject source.Subject, attempts int) (usage, error) {
	memory, err := openMemory(subject.Proc.PID, subject.Kernel.Swap.OrZero() > 0)
	if err != nil {
		return usage{}, err
	}
	defer memory.close()
	w := walk{ctx: ctx, memory: memory, maps: subject.Kernel.Maps, attempts: attempts}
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

// Forget implements source.Source.
func (s *Source) Forget(proc model.ProcessInfo) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.last, proc.ID)
}

// Close implements source.Source. Nothing stays open between two walks.
func (s *Source) Close() error { return nil }
