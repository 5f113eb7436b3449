package node

import (
	"context"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// Source tells V8's pages from the rest by looking at a process's mappings.
type Source struct {
	executables executables
}

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Title: "Node", Rank: source.Runtime, Heaps: model.Heaps{wellknown.V8Heap, wellknown.NodeHeap},
	New: func(source.Host, source.Options) (source.Source, error) { return &Source{}, nil },
}

// process is a Node process, as it is seen from outside.
type process struct{ proc model.ProcessInfo }

var _ interface {
	source.Capturer
	source.Estimator
} = (*process)(nil)

// Open implements source.Source.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{p.Info()}, s.Manages(p.Info())
}

// Close implements source.Instance.
func (*process) Close() {}

// Collect implements source.Instance.
func (*process) Collect(_ context.Context, subject source.Subject, _ source.Request) source.Result {
	found := findPages(subject.Sample.Maps)
	if found.heap == 0 {
		return source.Result{}
	}
	answer := source.Result{Regions: found.regions}
	if !subject.Covered.Has(wellknown.V8, source.Sizes) {
		answer.Nodes = []model.Node{sized(heapPath, found.heap), sized(codePath, found.code)}
	}
	return answer
}

// Close implements source.Source. Nothing stays open between two calls.
func (*Source) Close() error { return nil }
