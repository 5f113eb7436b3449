package jvm

import (
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

var _ source.Forcer = (*Source)(nil)

// CanForce implements source.Forcer, for a JVM that a dump has met.
func (s *Source) CanForce(proc model.ProcessInfo) bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.vms[proc.ID] != nil
}

// ForceCollection implements source.Forcer. It collects until no garbage is left.
func (s *Source) ForceCollection(ctx context.Context, proc model.ProcessInfo) error {
	s.mutex.Lock()
	v := s.vms[proc.ID]
	s.mutex.Unlock()
	for range serialCompactsEvery {
		if err := s.CollectGarbage(ctx, proc, source.CaptureOptions{}); err != nil || v == nil || v.noteCollection() {
			return err
		}
	}
	return nil
}

// noteCollection reads what a collection left before a young one adds to it, and reports whether all of that is alive.
func (v *vm) noteCollection() bool {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	v.refresh()
	return v.counters == nil || !leftDeadWood(v.counters.Counters)
}
