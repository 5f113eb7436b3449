package golang

import (
	"context"
	"strconv"
	"sync"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	sourceName = "go"
	// maxPrograms keeps the cache from growing for ever under a build or a test suite.
	maxPrograms = 4096
)

// Source reads the runtime of every Go process. It must come after the sources that
// speak for the SDK and for malloc.
type Source struct {
	host source.Host

	mutex sync.Mutex
	// In both, nil stands for what is not Go.
	programs  map[programKey]*program
	processes map[model.ProcessID]*process
}

// New returns a source that has looked at no process yet.
func New(host source.Host) *Source {
	return &Source{host: host, programs: map[programKey]*program{}, processes: map[model.ProcessID]*process{}}
}

// Name implements source.Source.
func (s *Source) Name() string { return sourceName }

// ReadsFromOutside implements source.Outsider.
func (s *Source) ReadsFromOutside() {}

// Collect implements source.Source.
func (s *Source) Collect(ctx context.Context, subject source.Subject, request source.Request) source.Result {
	s.mutex.Lock()
	p, known := s.processes[subject.Proc.ID]
	s.mutex.Unlock()
	if !known {
		p = s.meet(subject.Proc)
	}
	if p == nil {
		return source.Result{}
	}
	return p.collect(ctx, s.host, subject, request)
}

// meet looks at a process once. If its executable cannot be read, the kernel's
// source has been refused too, and says so.
func (s *Source) meet(proc model.ProcessInfo) (p *process) {
	dir := "/proc/" + strconv.Itoa(proc.PID)
	if program := s.programOf(dir); program != nil {
		program.use(1)
		p = &process{program: program, dir: dir}
	}
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.processes[proc.ID] = p
	return p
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

// Forget implements source.Source.
func (s *Source) Forget(proc model.ProcessInfo) {
	s.mutex.Lock()
	p := s.processes[proc.ID]
	delete(s.processes, proc.ID)
	s.mutex.Unlock()
	if p != nil {
		p.use(-1)
	}
}

// Close implements source.Source. Nothing stays open between two dumps.
func (s *Source) Close() error { return nil }
