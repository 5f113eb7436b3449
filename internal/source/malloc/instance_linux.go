package malloc

import (
	"context"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// instance is the source.Instance of one process. It looks the process up in the source.
type instance struct {
	source *Source
	target target.Process

	// The source's mutex guards the rest. absence says why the process has no shim, once that is
	// certain, and firstSeen is when a dump first found it without one.
	absence   string
	firstSeen time.Time
}

var _ interface {
	source.Attacher
	source.BlockChecker
	source.Ignorer
} = (*instance)(nil)

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	i := &instance{source: s, target: p}
	s.instances[p.Info().ID] = i
	return i, true
}

// Close implements source.Instance.
func (i *instance) Close() {
	i.source.mutex.Lock()
	defer i.source.mutex.Unlock()
	delete(i.source.instances, i.target.Info().ID)
}

// Collect implements source.Instance.
func (i *instance) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	s := i.source
	s.mutex.Lock()
	if len(subject.Blocks) > 0 {
		s.drain() // the events of the time that providers took to name their blocks
	}
	p := s.findFresh(subject.Proc, request.Generation)
	if p == nil {
		defer s.mutex.Unlock()
		return source.Result{Report: model.Report{Problems: i.explainAbsence(subject.Proc)}}
	}
	var result source.Result
	result.Nodes, result.Edges = p.nodes(subject.Sample)
	if subject.Covered.Has(model.CategoryMalloc, source.Parts) {
		// Providers divide the live bytes in their own way, and the two divisions overlap.
		result.Nodes = slices.DeleteFunc(result.Nodes, func(n model.Node) bool {
			return n.Path != model.MallocLive && model.Under(n.Path, model.MallocLive)
		})
	}
	if slices.ContainsFunc(result.Nodes, func(n model.Node) bool { return n.Path == model.MallocLive }) {
		result.Cover(model.CategoryMalloc, source.Sizes)
	}
	if request.Detail < model.Detailed {
		result.Problems = p.problems()
		s.mutex.Unlock()
		return result
	}
	current := s.stateToCheck(p, subject.Blocks)
	s.mutex.Unlock()

	// Names that come too late are kept for the next dump.
	named := make(chan source.HeapState, 1)
	go func() { named <- current.checked().named() }()
	select {
	case heap := <-named:
		result.Profiles, result.Problems = heap.Profiles, heap.Problems
	case <-ctx.Done():
		result.Problems = append(slices.Clone(current.problems),
			problem("its symbols were still being read; a later dump has its heap profile"))
	}
	return result
}
