package malloc

import (
	"context"
	"fmt"

	"github.com/memcensus/memcensus/internal/source"
)

// SetTracking implements source.Profiler. While tracking is off, the blocks that were
// recorded are still followed until they are freed, so what stays live is what
// was allocated in the window and never released.
func (s *Source) SetTracking(_ context.Context, pid int, on bool) source.Change {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()

	chosen := s.members(func(p *process) bool { return (pid == 0 || pid == p.proc.PID) && p.hasWorkingShim() })
	if len(chosen) == 0 && (pid != 0 || on) {
		if reason := s.whyUntrackable(pid); reason != "" {
			return source.Change{Outcome: source.Failed, Reason: reason}
		}
	}

	changed := len(chosen) == 0 && s.paused == on
	for _, p := range chosen {
		changed = changed || p.heap.Paused == on
		p.setPaused(!on)
	}
	if pid == 0 {
		s.paused = !on
	}
	if changed {
		return source.Change{Outcome: source.Changed}
	}
	return source.Change{Outcome: source.Unchanged}
}

// SetInterval implements source.Profiler. The shim keeps the interval that it began with.
func (*Source) SetInterval(context.Context, int, int64) source.Change { return source.Change{} }

// whyUntrackable says why a process has no working shim. For pid 0 it picks any that is known to have none.
func (s *Source) whyUntrackable(pid int) string {
	if p := s.byPID[pid]; p != nil {
		return fmt.Sprintf("process %d: %s", pid, p.failure())
	}
	for _, i := range s.instances {
		if its := i.target.Info().PID; i.absence != "" && (pid == 0 || pid == its) {
			return fmt.Sprintf("process %d: %s", its, i.absence)
		}
	}
	if pid == 0 {
		return ""
	}
	return fmt.Sprintf("process %d has no heap shim in it; name a running process of a recording made with --heap", pid)
}

// Ignore implements source.Ignorer.
func (i *instance) Ignore() (resume func()) {
	s, pid := i.source, i.target.Info().PID
	set := func(ignored bool) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if p := s.byPID[pid]; p != nil && p.hasWorkingShim() {
			p.group.arena.SetPaused(p.id, ignored || p.heap.Paused)
		}
	}
	set(true)
	return func() { set(false) }
}
