package jvm

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
)

const (
	sourceName = "jvm"
	// pollInterval is the time between two looks for collections.
	pollInterval = 50 * time.Millisecond
)

// Source reports on the JVMs among the processes.
type Source struct {
	host     source.Host
	detector hotspot.Detector

	mutex   sync.Mutex
	vms     map[model.ProcessID]*vm
	polling bool
}

// New returns a source that does nothing until it meets a JVM.
func New(host source.Host) *Source {
	return &Source{host: host, vms: map[model.ProcessID]*vm{}}
}

// Name implements source.Source.
func (s *Source) Name() string { return sourceName }

// Collect implements source.Source.
func (s *Source) Collect(_ context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail == model.Background || !s.detector.IsJVM(subject.Proc, subject.Kernel) {
		return source.Result{}
	}
	return s.watch(subject.Proc).collect(subject)
}

func (s *Source) watch(proc model.ProcessInfo) *vm {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.vms[proc.ID] == nil {
		s.vms[proc.ID] = &vm{pid: proc.PID, host: s.host}
	}
	if !s.polling {
		s.polling = true
		go s.poll()
	}
	return s.vms[proc.ID]
}

// poll runs for as long as there is a JVM.
func (s *Source) poll() {
	for {
		time.Sleep(pollInterval)
		s.mutex.Lock()
		vms := slices.Collect(maps.Values(s.vms))
		s.polling = len(vms) > 0
		s.mutex.Unlock()
		if len(vms) == 0 {
			return
		}
		for _, v := range vms {
			v.poll()
		}
	}
}

// Forget implements source.Source.
func (s *Source) Forget(proc model.ProcessInfo) {
	s.detector.Forget(proc)
	s.mutex.Lock()
	v := s.vms[proc.ID]
	delete(s.vms, proc.ID)
	s.mutex.Unlock()
	if v != nil {
		v.close()
	}
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.mutex.Lock()
	vms := s.vms
	s.vms = map[model.ProcessID]*vm{}
	s.mutex.Unlock()
	for _, v := range vms {
		v.close()
	}
	return nil
}
