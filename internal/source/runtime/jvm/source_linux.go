package jvm

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/format/wellknown"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target"
)

const (
	sourceName = "jvm"
	// pollInterval is the time between two looks for collections.
	pollInterval = 50 * time.Millisecond
)

// Factory declares the source.
var Factory = source.Factory{
	Name: sourceName, Title: "a JVM", Rank: source.Runtime, Heaps: model.Heaps{wellknown.JavaHeap},
	New: func(host source.Host, _ source.Options) (source.Source, error) {
		return &Source{host: host, vms: map[*vm]bool{}}, nil
	},
}

// Source reports on the JVMs among the processes.
type Source struct {
	host source.Host

	mutex sync.Mutex
	// vms holds those that a dump has met. They are polled for their collections.
	vms     map[*vm]bool
	polling bool
}

// Open implements source.Source. Any process may load a JVM later.
func (s *Source) Open(p target.Process) (source.Instance, bool) {
	return &process{source: s, target: p}, true
}

// Close implements source.Source.
func (*Source) Close() error { return nil }

// process is one that is a JVM, or may come to be.
type process struct {
	source   *Source
	target   target.Process
	detector hotspot.Detector
	vm       atomic.Pointer[vm] // nil until a dump has found one
}

// Collect implements source.Instance.
func (p *process) Collect(_ context.Context, subject source.Subject, request source.Request) source.Result {
	if request.Detail == model.Background || !p.detector.IsJVM(p.target, subject.Sample) {
		return source.Result{}
	}
	if p.vm.Load() == nil {
		p.vm.Store(p.source.watch(p.target))
	}
	return p.vm.Load().collect(subject)
}

// Close implements source.Instance.
func (p *process) Close() {
	if v := p.vm.Load(); v != nil {
		p.source.mutex.Lock()
		delete(p.source.vms, v)
		p.source.mutex.Unlock()
		v.close()
	}
}

// watch starts to poll a JVM.
func (s *Source) watch(process target.Process) *vm {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	v := &vm{target: process, host: s.host}
	s.vms[v] = true
	if !s.polling {
		s.polling = true
		go s.poll()
	}
	return v
}

// poll runs for as long as there is a JVM.
func (s *Source) poll() {
	for {
		time.Sleep(pollInterval)
		s.mutex.Lock()
		vms := slices.Collect(maps.Keys(s.vms))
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
