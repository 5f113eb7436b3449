package jvm

import (
	"context"

	"github.com/memcensus/memcensus/internal/source"
)

var _ source.Forcer = (*process)(nil)

// CanForce implements source.Forcer, for a JVM that a dump has met.
func (p *process) CanForce() bool { return p.vm.Load() != nil }

// ForceCollection implements source.Forcer. It collects until no garbage is left.
func (p *process) ForceCollection(ctx context.Context) error {
	for range serialCompactsEvery {
		if err := p.CollectGarbage(ctx, source.CaptureOptions{}); err != nil || p.vm.Load().noteCollection() {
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
