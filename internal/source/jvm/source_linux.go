package jvm

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/jvm/hotspot"
)

const (
	sourceName = "jvm"
	// fewestThreads is less than any JVM has once it runs.
	fewestThreads = 6
	// pollInterval is the time between two looks for collections.
	pollInterval = 50 * time.Millisecond
)

// Source reports on the JVMs among the processes.
type Source struct {
	host source.Host

	mutex sync.Mutex
	vms   map[model.ProcID]*vm
	// others are the processes whose mappings were read for us, and showed no JVM.
	others  map[model.ProcID]bool
	polling bool
}

// New returns a source that does nothing until it meets a JVM.
func New(host source.Host) *Source {
	return &Source{host: host, vms: map[model.ProcID]*vm{}, others: map[model.ProcID]bool{}}
}

// Name implements source.Source.
func (s *Source) Name() string { return sourceName }

// Collect implements source.Source.
func (s *Source) Collect(_ context.Context, subject source.Subject, request source.Request) source.Answer {
	// A child that a JVM has forked and that is about to call exec has one thread.
	if threads, known := subject.Kernel.ThreadCount.Get(); known && threads < fewestThreads || request.Detail == model.Background {
		return source.Answer{}
	}
	if v := s.find(subject); v != nil {
		return v.collect(subject)
	}
	return source.Answer{}
}

// find reads a process's mappings once. A JVM that is loaded later shows in those of
// a detailed dump.
func (s *Source) find(subject source.Subject) *vm {
	id, mappings := subject.Proc.ID, subject.Kernel.Maps
	s.mutex.Lock()
	v, checked := s.vms[id], s.others[id]
	s.mutex.Unlock()
	if v != nil {
		return v
	}
	if len(mappings) == 0 && !checked {
		mappings, _ = hotspot.ReadMaps(subject.Proc.PID)
	}
	isJVM := hotspot.IsJVM(mappings)

	s.mutex.Lock()
	defer s.mutex.Unlock()
	if !isJVM {
		s.others[id] = true
		return nil
	}
	s.vms[id] = &vm{pid: subject.Proc.PID, host: s.host, found: time.Now()}
	if !s.polling {
		s.polling = true
		go s.poll()
	}
	return s.vms[id]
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
func (s *Source) Forget(proc model.Proc) {
	s.mutex.Lock()
	v := s.vms[proc.ID]
	delete(s.vms, proc.ID)
	delete(s.others, proc.ID)
	s.mutex.Unlock()
	if v != nil {
		v.close()
	}
}

// Close implements source.Source.
func (s *Source) Close() error {
	s.mutex.Lock()
	vms := s.vms
	s.vms = map[model.ProcID]*vm{}
	s.mutex.Unlock()
	for _, v := range vms {
		v.close()
	}
	return nil
}
