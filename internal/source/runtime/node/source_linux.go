package node

import (
	"context"
	"slices"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Source tells V8's pages from the rest by looking at a process's mappings.
type Source struct {
	executables executables
}

var _ interface {
	source.Source
	source.Capturer
	source.Estimator
} = (*Source)(nil)

// New returns a source that has done nothing yet.
func New() *Source { return &Source{} }

// Name implements source.Source.
func (*Source) Name() string { return sourceName }

// Collect implements source.Source.
func (s *Source) Collect(_ context.Context, subject source.Subject, _ source.Request) source.Result {
	found := findPages(subject.Kernel.Maps)
	if found.heap == 0 || !s.Manages(subject.Proc) {
		return source.Result{}
	}
	answer := source.Result{Regions: found.regions}
	if !slices.ContainsFunc(subject.Earlier.Nodes, func(n model.Node) bool { return model.Under(n.Path, wellknown.V8) }) {
		answer.Nodes = []model.Node{sized(heapPath, found.heap), sized(codePath, found.code)}
	}
	return answer
}

// Forget implements source.Source.
func (*Source) Forget(model.ProcessInfo) {}

// Close implements source.Source. Nothing stays open between two calls.
func (*Source) Close() error { return nil }
