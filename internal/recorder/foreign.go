package recorder

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// settlePeriod without growth shows that a process has finished what it was asked for.
const settlePeriod = time.Second

// ForeignCapture is a request that another memcensus makes of a process of this recording.
type ForeignCapture struct {
	PID int
	// Path is the heap dump, and empty for a collection.
	Path string
	// Most is what the process may grow by.
	Most int64
	// Caller is the pid of that memcensus, which is left out of the recording.
	Caller int
}

// NoteCapture accounts for another's request as for one of its own, until outcome has a value.
// The capture is running only if it does.
func (r *Recorder) NoteCapture(foreign ForeignCapture, outcome <-chan error) (Capture, error) {
	found, refusal, release, err := r.findManaged(foreign.PID)
	defer release()
	if err != nil || len(found) != 1 || r.guard == nil {
		return refusal, err
	}
	r.whileRecording(func() { r.guard.Disregard(foreign.Caller) })
	follow := func(ctx context.Context, p *activeCapture) (err error) {
		if estimator, ok := p.capturer.(source.Estimator); ok {
			end := r.beginCharge(p.member, estimator, min(max(foreign.Most, 0), unboundedCost))
			defer func() { p.Added, p.Kept = end() }()
		}
		p.accepted(headroom.Cost{})
		select {
		case err = <-outcome:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err != nil {
			r.awaitSettled(ctx, p.Proc)
		}
		return err
	}
	return r.startCapture(found[0], foreign.Path, source.CaptureOptions{}, follow)
}

// awaitSettled waits for a process whose caller has gone, since a runtime cannot be interrupted.
func (r *Recorder) awaitSettled(ctx context.Context, proc model.ProcessInfo) {
	const noise = 1 << 20
	for before := r.privateMemory(proc).OrZero(); ; {
		select {
		case <-time.After(settlePeriod):
		case <-ctx.Done():
			return
		}
		now := r.privateMemory(proc).OrZero()
		if now <= before+noise {
			return
		}
		before = now
	}
}
