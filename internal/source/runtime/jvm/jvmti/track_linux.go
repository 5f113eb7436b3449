package jvmti

import (
	"context"
	"strings"

	"github.com/memcensus/memcensus/internal/source"
)

// SetTracking implements source.Profiler. While tracking is off, the objects and references
// that were recorded are still followed to their end.
func (s *Source) SetTracking(_ context.Context, pid int, on bool) source.Change {
	changed, result := s.change(pid, func(m *mode) { m.paused = !on })
	if result.Outcome == source.Changed && !changed {
		result.Outcome = source.Unchanged
	}
	return result
}

// SetInterval implements source.Profiler.
func (s *Source) SetInterval(_ context.Context, pid int, interval int64) source.Change {
	_, result := s.change(pid, func(m *mode) { m.interval = interval })
	return result
}

// change edits the mode of one JVM, or if pid is 0 of all, and waits until it holds.
func (s *Source) change(pid int, edit func(*mode)) (changed bool, result source.Change) {
	serials := map[*session]uint64{}
	var reasons []string
	s.mutex.Lock()
	if pid == 0 {
		edit(&s.mode)
	}
	for _, n := range s.sessions {
		if pid == 0 || pid == n.proc.PID {
			serials[n] = n.send(func(m *mode) {
				before := *m
				edit(m)
				changed = changed || *m != before
			})
		}
	}
	for _, known := range s.jvms {
		for _, failure := range known.problems() {
			if pid == 0 || pid == known.proc.PID {
				reasons = append(reasons, known.proc.Label()+": "+failure.Text)
			}
		}
	}
	s.mutex.Unlock()

	ctx, cancel := context.WithTimeout(s.ctx, answerTimeout)
	defer cancel()
	for n, serial := range serials {
		if !n.await(ctx, serial) {
			reasons = append(reasons, n.proc.Label()+" is stopped or busy, and will follow when it runs")
		}
	}
	result.Reason = strings.Join(reasons, "; ")
	switch {
	case len(serials) > 0:
		result.Outcome = source.Changed
	case len(reasons) > 0:
		result.Outcome = source.Failed
	default:
		result.Outcome = source.NotApplicable
	}
	return changed, result
}
