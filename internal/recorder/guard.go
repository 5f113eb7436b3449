package recorder

import (
	"cmp"
	"context"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// unboundedCost stands for the cost of a request that could not be estimated.
const unboundedCost = 1 << 50

// activeCapture is one capture while it is carried out.
type activeCapture struct {
	*Recorder
	Capture
	member   member
	capturer source.Capturer
	options  source.CaptureOptions
	// accepted is called once the cost is known to fit, before the process is entered.
	accepted func(headroom.Cost)
}

// runGuarded holds a request's cost against the limits, calls enter, and accounts for the memory
// that this takes.
func (p *activeCapture) runGuarded(ctx context.Context, enter func() error) error {
	estimator, ok := p.capturer.(source.Estimator)
	if !ok {
		p.accepted(headroom.Cost{})
		return enter()
	}
	cost, err := estimator.Estimate(ctx, p.Path)
	if err != nil && !p.options.IgnoreHeadroom {
		return err
	}
	most := cost.Resident
	if err != nil {
		most = unboundedCost
	}
	p.Cost = cost
	if err := p.checkHeadroom(); err != nil {
		return err
	}
	p.accepted(cost)

	// Requests to several processes would each count on the same room.
	if !takeSemaphore(ctx, p.growing) {
		return ctx.Err()
	}
	defer func() { <-p.growing }()
	if err := p.checkHeadroom(); err != nil {
		return err
	}
	endElsewhere := func(error) {}
	if p.config.Announce != nil {
		endElsewhere = p.config.Announce(ctx, p.Capture, most)
	}
	endCharge := p.beginCharge(p.member, estimator, most)
	err = p.watch(ctx, enter)
	p.Added, p.Kept = endCharge()
	endElsewhere(err)
	return err
}

func (p *activeCapture) checkHeadroom() error {
	if p.options.IgnoreHeadroom {
		return nil
	}
	if err := p.guard.CheckHeadroom(p.Proc, p.Cost, p.Path); err != nil {
		return headroom.Risk{Reason: err}
	}
	return nil
}

// watch gives the death of the process in place of the errors that follow from it.
func (p *activeCapture) watch(ctx context.Context, enter func() error) error {
	death, err := p.guard.WatchDeath(ctx, p.Proc, p.kind(), enter)
	if death != nil {
		p.host.Event(0, model.Event{Time: p.now(), Proc: p.Proc.ID, Kind: model.EventDied, Name: death.Error()})
	}
	return cmp.Or(death, err)
}

// captureWork carries out a capture. It must call accepted before it enters the process.
type captureWork func(context.Context, *activeCapture) error

// startCapture runs work in the background. It returns once the request has been accepted, or has ended.
func (r *Recorder) startCapture(m managed, path string, options source.CaptureOptions, work captureWork) (Capture, error) {
	accepted := make(chan headroom.Cost, 1)
	r.retain(m.process)
	capture := Capture{Proc: m.Proc, Path: path, Start: r.now()}
	capture, err := r.captures.start(capture, func(ctx context.Context, c Capture) Capture {
		defer r.release(m.member)
		defer close(accepted)
		p := &activeCapture{r, c, m.member, m.capturer, options, func(cost headroom.Cost) { accepted <- cost }}
		err := work(ctx, p)
		r.host.Event(0, p.Capture.end(ctx, r.now(), err))
		return p.Capture
	})
	if err != nil || capture.Status != CaptureRunning {
		r.release(m.member)
		return capture, err
	}
	var isAccepted bool
	capture.Cost, isAccepted = <-accepted
	if !isAccepted {
		return r.captures.find(context.Background(), capture.ID, true)
	}
	return capture, nil
}
