package golang

import (
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	sourceName = "go"
	// maxKeptOpen is the number of processes whose memory stays open between dumps. To open it, and
	// to check whose it is, costs more than to read the counters. Each takes two or three descriptors.
	maxKeptOpen = 32
)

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
	keptOpen atomic.Int32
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
	isKeptOpen := s.keptOpen.Add(1) <= maxKeptOpen
	if !isKeptOpen {
		s.keptOpen.Add(-1)
	}
	return &process{
		program: program, source: s, target: p, isKeptOpen: isKeptOpen, locating: task, measuring: task, profiling: task,
	}, true
}

// Close implements source.Source.
func (s *Source) Close() error { return nil }
