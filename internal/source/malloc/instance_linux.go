package malloc

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc/owners"
	"github.com/memcensus/memcensus/internal/target"
)

// instance is the source.Instance of one process. It looks the process up in the source.
type instance struct {
	source *Source
	target target.Process
	mappings

	// The source's mutex guards the rest. absence says why the process has no shim, once that is
	// certain, and firstSeen is when a dump first found it without one.
	absence   string
	firstSeen time.Time
}

var _ interface {
	source.Attacher
	source.BlockChecker
	source.Ignorer
	source.OwnerFinder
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
	s, sample := i.source, cmp.Or(subject.Sample, &model.ProcessSample{})
	s.mutex.Lock()
	if len(subject.Blocks) > 0 {
		s.drain() // the events of the time that providers took to name their blocks
	}
	p := s.findFresh(subject.Proc, request.Generation)
	if p == nil {
		defer s.mutex.Unlock()
		i.charges = nil
		return source.Result{Report: model.Report{Problems: i.explainAbsence(subject.Proc)}}
	}
	claims, apart := p.claims(sample), p.heap.LargeOutside(i.slack.Holds)
	i.trimCharges(p.heap)
	var result source.Result
	if request.Detail < model.Detailed {
		result.Problems = p.problems()
		s.mutex.Unlock()
		return i.withNodes(result, subject, claims, apart)
	}
	current := s.stateToCheck(p, subject.Blocks)
	seen := owners.Subject{Maps: sample.Maps, SeenFromStart: !p.group.attached}
	if p.failure() != "" {
		i.charges = nil // what it knows of the address space is out of date
	} else if len(sample.Maps) > 0 {
		seen.Layout = p.heap.Layout()
	}
	s.mutex.Unlock()

	var survey *owners.Survey
	if seen.Layout != nil {
		survey = i.survey(seen, request.Explicit)
		i.slack = slack{survey.Malloc(), claims.Live, sample.RSSAnon.Plus(sample.Swap)}
		result.Regions, apart = survey.Regions(), i.slack.Apart
		s.mutex.Lock()
		p.heap.Measured(survey.Resident)
		s.mutex.Unlock()
	}

	// Names that come too late are kept for the next dump.
	named := make(chan namedState, 1)
	go func() { named <- current.checked().measured(survey).named() }()
	select {
	case heap := <-named:
		result.Profiles, result.Problems, i.named = heap.Profiles, heap.Problems, survey
		i.hasUnseenAllocator = i.hasUnseenAllocator || heap.hasUnseenAllocator
		if survey != nil && i.hasUnseenAllocator {
			result.Regions = append(result.Regions, survey.HiddenMalloc(&i.names)...)
		}
	case <-ctx.Done():
		result.Problems = append(slices.Clone(current.problems),
			problem("its symbols were still being read; a later dump has its heap profile"))
	}
	return i.withNodes(result, subject, claims, apart)
}

// withNodes returns a result with the nodes of some claims.
func (i *instance) withNodes(result source.Result, subject source.Subject, claims claims, apart int64) source.Result {
	claims.knowsLive = claims.knowsLive && !i.hasUnseenAllocator // then only a walk has the sizes of all heaps
	result.Nodes, result.Edges = claims.nodes(cmp.Or(subject.Sample, &model.ProcessSample{}), &i.slack, apart)
	if subject.Covered.Has(model.CategoryMalloc, source.Parts) {
		// Providers divide the live bytes in their own way, and the two divisions overlap.
		result.Nodes = slices.DeleteFunc(result.Nodes, func(n model.Node) bool {
			return n.Path != model.MallocLive && model.Under(n.Path, model.MallocLive)
		})
	}
	i.givesSizes = claims.knowsLive
	if i.givesSizes {
		result.Cover(model.CategoryMalloc, source.Sizes)
	}
	return result
}
