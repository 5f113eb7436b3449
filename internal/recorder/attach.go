package recorder

import (
	"context"
	"errors"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// Attach lets the sources enter the target's processes, now and as new ones
// appear. It comes before Run, and fails only if no source could enter anything.
func (r *Recorder) Attach(ctx context.Context) error {
	var failures []error
	entered := false
	for _, attacher := range sourcesOf[source.Attacher](r.sources) {
		// The viewer's buttons are live already.
		var procs []model.ProcessInfo
		r.whileRecording(func() {
			r.attachers = append(r.attachers, attacher)
			for _, subject := range r.platform.Running() {
				procs = append(procs, subject.Proc)
			}
		})
		if err := attacher.Attach(ctx, procs); err == nil {
			entered = true
		} else if !errors.Is(err, source.ErrNothingToEnter) {
			failures = append(failures, err)
		}
	}
	if entered {
		return nil
	}
	return errors.Join(failures...)
}
