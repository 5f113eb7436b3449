package malloc

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/source"
)

// Track implements source.Profiler. While tracking is off, the blocks that were
// recorded are still followed until they are freed, so what stays live is what
// was allocated in the window and never released.
func (s *Source) Track(pid int, on bool) source.TrackResult {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.drain()

	var chosen []*process
	for _, f := range s.families {
		for _, p := range f.members {
			if (pid == 0 || pid == p.proc.PID) && f.arena != nil && p.stoodAside == "" {
				chosen = append(chosen, p)
			}
		}
	}
	if len(chosen) == 0 && (pid != 0 || on && len(s.unhooked.causes) > 0) {
		return source.TrackResult{Status: source.TrackFailed, Reason: s.whyUntrackable(pid)}
	}

	changed := len(chosen) == 0 && s.paused == on
	for _, p := range chosen {
		changed = changed || p.heap.Paused == on
		p.setPaused(!on)
	}
	if pid == 0 {
		s.paused = !on
	}
	switch {
	case on && changed:
		return source.TrackResult{Status: source.TrackStarted}
	case on:
		return source.TrackResult{Status: source.TrackAlreadyRunning}
	case changed:
		return source.TrackResult{Status: source.TrackStopped}
	default:
		return source.TrackResult{Status: source.TrackNotRunning}
	}
}

func (s *Source) whyUntrackable(pid int) string {
	if p := s.byPID[pid]; p != nil {
		return fmt.Sprintf("process %d: %s", pid, p.failure())
	}
	for image, cause := range s.unhooked.causes {
		if pid == 0 || pid == image.PID {
			return fmt.Sprintf("process %d: %s", image.PID, cause)
		}
	}
	return fmt.Sprintf("process %d has no heap shim in it; name a running process of a recording made with --heap", pid)
}

// Ignore implements source.Ignorer.
func (s *Source) Ignore(pid int) (resume func()) {
	set := func(ignored bool) {
		s.mutex.Lock()
		defer s.mutex.Unlock()
		if p := s.byPID[pid]; p != nil && p.family.arena != nil && p.stoodAside == "" {
			p.family.arena.SetPaused(p.id, ignored || p.heap.Paused)
		}
	}
	set(true)
	return func() { set(false) }
}
