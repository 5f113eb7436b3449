package node

import (
	"context"
	"io"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/symbol/elffile"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	// startSymbol is node::Start, which Node's executable has or takes from libnode.
	startSymbol = "\x00_ZN4node5StartEiPPc\x00"
	// maxSymbolBytes is ten times what Node has.
	maxSymbolBytes = 32 << 20
)

// observer is the source that tells V8's pages from the rest by looking at a process's mappings.
type observer struct{}

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Title: "Node", Rank: source.Runtime, Heaps: model.Heaps{wellknown.V8Heap, wellknown.NodeHeap},
	New: func(source.Host, source.Options) (source.Source, error) { return observer{}, nil },
}

// process is a Node process, as it is seen from outside.
type process struct{ target.Process }

var _ interface {
	source.Capturer
	source.Estimator
} = (*process)(nil)

// Open implements source.Source.
func (observer) Open(p target.Process) (source.Instance, bool) { return &process{p}, isNode(p) }

// executables remembers which programs are Node.
var executables target.Cache[bool]

// isNode tells Node from other programs, whatever they are called.
func isNode(p target.Process) bool {
	verdict, _ := executables.Get(p, func(file io.ReaderAt) bool {
		program, err := elffile.Glance(file)
		return err == nil && program.WordSize == wordBytes &&
			program.Section(".dynstr").Search(maxSymbolBytes, startSymbol) >= 0
	})
	return verdict
}

// Close implements source.Instance.
func (*process) Close() {}

// Collect implements source.Instance.
func (*process) Collect(_ context.Context, subject source.Subject, _ source.Request) source.Result {
	found := findPages(subject.Sample.Maps)
	if procfs.IsGVisor() && len(subject.Sample.Maps) > 0 && !subject.Covered.Has(wellknown.V8, source.Sizes) {
		const reason = "gVisor does not show which mappings are V8's; `memcensus run --heap` asks V8 itself"
		return source.Result{Report: model.Report{Problems: []model.Problem{{Source: sourceName, Text: reason}}}}
	}
	if found.heap == 0 {
		return source.Result{}
	}
	result := source.Result{Regions: found.regions}
	if !subject.Covered.Has(wellknown.V8, source.Sizes) {
		result.Nodes = []model.Node{sized(heapPath, found.heap), sized(codePath, found.code)}
	}
	return result
}

// Close implements source.Source. Nothing stays open between two calls.
func (observer) Close() error { return nil }
