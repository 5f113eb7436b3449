package golang

import (
	"strconv"
	"sync"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	sourceName = "go"
	// maxPrograms keeps the cache from growing for ever under a build or a test suite.
	maxPrograms = 4096
)

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Rank: source.Runtime, ReadsFromOutside: true, Heaps: model.Heaps{wellknown.GoHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) { return New(host), nil },
}

// Source reads the runtime of every Go process.
type Source struct {
	host source.Host

	mutex sync.Mutex
	// programs has nil for what is not Go.
	programs map[programKey]*program
}

// New returns a source that has looked at no process yet.
func New(host source.Host) *Source {
	return &Source{host: host, programs: map[programKey]*program{}}
}

// Open implements source.Source. If the executable cannot be read, the platform has been refused
// too, and says so.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	dir := "/proc/" + strconv.Itoa(p.Info().PID)
	program := s.programOf(dir)
	if program == nil {
		return nil, false
	}
	program.use(1)
	task := s.host.Budget().Task()
	return &process{program: program, host: s.host, proc: p.Info(), dir: dir, locating: task, measuring: task, profiling: task}, true
}

func (s *Source) programOf(dir string) *program {
	key, err := keyOf(dir)
	if err != nil {
		return nil
	}
	s.mutex.Lock()
	p, known := s.programs[key]
	s.mutex.Unlock()
	if known {
		return p
	}
	p, err = readProgram(dir)
	// After an exec, what was read would belong to another key.
	if after, _ := keyOf(dir); err != nil || after != key {
		return nil
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.programs) >= maxPrograms {
		clear(s.programs)
	}
	if _, known := s.programs[key]; !known {
		s.programs[key] = p
	}
	return s.programs[key]
}

// Close implements source.Source. Nothing stays open between two dumps.
func (s *Source) Close() error { return nil }
