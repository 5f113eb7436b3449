package golang

import (
	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const sourceName = "go"

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Rank: source.Runtime, ReadsFromOutside: true, Heaps: model.Heaps{wellknown.GoHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) { return New(host), nil },
}

// Source reads the runtime of every Go process.
type Source struct {
	host source.Host
	// programs has nil for an executable that is not Go.
	programs target.Cache[*program]
}

// New returns a source that has looked at no process yet.
func New(host source.Host) *Source { return &Source{host: host} }

// Open implements source.Source. If the executable cannot be read, the platform has been refused
// too, and says so.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	program, _ := s.programs.Get(p, readProgram)
	if program == nil {
		return nil, false
	}
	program.use(1)
	task := s.host.Budget().Task()
	return &process{program: program, host: s.host, target: p, locating: task, measuring: task, profiling: task}, true
}

// Close implements source.Source. Nothing stays open between two dumps.
func (s *Source) Close() error { return nil }
