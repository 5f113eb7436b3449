package allocator

import (
	"context"
	"testing"
)

// drifting is a busy heap that gives the next of some live sizes at each pass, and then runs out of time.
type drifting struct {
	Walker
	sizes []uint64
}

func (d *drifting) Measure(*Walk) (Usage, error) {
	if len(d.sizes) == 0 {
		return Usage{}, context.DeadlineExceeded
	}
	usage := Usage{Live: d.sizes[0], IsEstimate: true}
	d.sizes = d.sizes[1:]
	return usage, nil
}

func TestAnEstimateIsRepeatedUntilTwoAgree(t *testing.T) {
	for want, sizes := range map[uint64][]uint64{1005: {700, 1000, 1005, 1}, 900: {900}, 400: {100, 200, 300, 400, 500}} {
		walk := Walk{Attempts: explicitAttempts}
		if got, err := walk.confirm(&drifting{sizes: sizes}); got.Live != want || err != nil {
			t.Errorf("%v gave %d and the error %v, want %d", sizes, got.Live, err, want)
		}
	}
}
