package jvm

import (
	"context"

	"github.com/memcensus/memcensus/internal/source"
)

var _ source.Forcer = (*vm)(nil)

// CanForce implements source.Forcer, for a JVM that a dump has met.
func (v *vm) CanForce() bool {
	v.mutex.Lock()
	defer v.mutex.Unlock()
	return v.nextPoll != nil
}

// ForceCollection implements source.Forcer. It collects until no garbage is left.
func (v *vm) ForceCollection(ctx context.Context) error {
	for range serialCompactsEvery {
		if err := v.CollectGarbage(ctx, source.CaptureOptions{}); err != nil || v.noteCollection() {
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
	return v.counters == nil || !mayHaveLeftGarbage(v.counters.Counters)
}
