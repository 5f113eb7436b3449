package recorder

import (
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target"
)

// startedSource is a source with its declaration.
type startedSource struct {
	source.Factory
	source.Source
}

// process holds the instances of one program, and closes them once nobody can call them any more.
// The recorder has one reference until the program ends, and each dump or capture takes another.
type process struct {
	target  target.Process
	sources []startedSource

	references atomic.Int32
	// slots are parallel to sources.
	slots []slot
}

type slot struct {
	opened   sync.Once
	instance source.Instance // nil if the source has no concern with the process
}

// release gives up a reference. It may call the sources, so the recorder's mutex must not be held.
func (p *process) release() {
	isLast := p.references.Add(-1) == 0
	for i := 0; isLast && i < len(p.slots); i++ {
		if instance := p.slots[i].instance; instance != nil {
			instance.Close()
		}
	}
}

// instance returns the state of source i, which it opens at the first call, or nil.
func (p *process) instance(i int) source.Instance {
	s := &p.slots[i]
	s.opened.Do(func() {
		if instance, ok := p.sources[i].Open(p.target); ok {
			s.instance = instance
		}
	})
	return s.instance
}

// instancesOf yields a process's instances that are a T, in the order of precedence.
func instancesOf[T any](p *process) iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range p.slots {
			if instance, ok := p.instance(i).(T); ok && !yield(instance) {
				return
			}
		}
	}
}

// sourcesOf returns the sources that are a T, in the order of precedence.
func sourcesOf[T any](sources []startedSource) (found []T) {
	for _, s := range sources {
		if s, ok := s.Source.(T); ok {
			found = append(found, s)
		}
	}
	return found
}

// member is a running process with a reference to its instances.
type member struct {
	source.Subject
	*process
}

// acquire returns the running processes with some pids, or all if none but 0 is given. The mutex
// is held. The caller releases them.
func (r *Recorder) acquire(pids ...int) (members []member) {
	wantsAll := len(pids) == 0 || pids[0] == 0
	for _, subject := range r.platform.Running() {
		if wantsAll || slices.Contains(pids, subject.Proc.PID) {
			members = append(members, r.acquireOne(subject))
		}
	}
	return members
}

// acquireOne takes a reference to a process that has not ended. The mutex is held.
func (r *Recorder) acquireOne(subject source.Subject) member {
	p := r.instances[subject.Proc.ID]
	if p == nil {
		p = &process{target: r.platform.Process(subject.Proc), sources: r.sources, slots: make([]slot, len(r.sources))}
		p.references.Store(1)
		r.instances[subject.Proc.ID] = p
	}
	r.retain(p)
	subject.Sample = &model.ProcessSample{Proc: subject.Proc.ID}
	return member{subject, p}
}

// acquireNow is acquire after a fresh look, for a caller without the mutex.
func (r *Recorder) acquireNow(pids ...int) (members []member) {
	r.whileRecording(func() {
		r.platform.Refresh()
		members = r.acquire(pids...)
	})
	return members
}

// retain takes a further reference. The caller must be sure that there still is one.
func (r *Recorder) retain(p *process) {
	p.references.Add(1)
	r.acquired.Add(1)
}

func (r *Recorder) release(members ...member) {
	for _, m := range members {
		if m.process != nil {
			m.release()
			r.acquired.Done()
		}
	}
}

// noteExit tells the sources of a program's end. The mutex is held.
func (r *Recorder) noteExit(proc model.ProcessInfo) {
	p := r.instances[proc.ID]
	delete(r.instances, proc.ID)
	r.sourceCalls.add(func() {
		for _, observer := range sourcesOf[source.ExitObserver](r.sources) {
			observer.Exited(proc)
		}
		if p != nil {
			p.release()
		}
	})
}
