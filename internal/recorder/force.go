package recorder

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

const (
	// leastForcedAge spares the processes that are too short-lived to be judged.
	leastForcedAge = 2 * time.Second
	// Rounds are a second apart, or this part of the age of the youngest process.
	forcedAgePart      = 40
	longestForcedPause = 2 * time.Minute
	// The pause after a round is some times its cost: at first few, so that 20 s give a verdict.
	leastPauseFactor, mostPauseFactor = 3, 20
	agePerPauseFactor                 = 10 * time.Second
	// roundTimeout keeps one slow collection from delaying the dump of the others.
	roundTimeout = 3 * time.Second
	// cleanupTime lets a runtime free what dead objects held outside its heap.
	cleanupTime = 30 * time.Millisecond
	// After mostForcedFailures in a row, a process is asked in one round of so many.
	mostForcedFailures = 5
	// notableFailures in a row are put on the timeline.
	notableFailures = 2
)

// forcedState is what the rounds know of one process.
type forcedState struct {
	activity         uint64
	rounds, failures int
}

// ForceCollections has each runtime collect all its garbage now and then, and takes a dump
// after each round, until ctx is done. Those dumps show what is alive, which settles a leak.
// The platform must be a source.Guard.
func (r *Recorder) ForceCollections(ctx context.Context) {
	known := map[model.ProcessID]forcedState{}
	var ended, took, tookBefore time.Duration
	for wait := time.Second; ; {
		// An uneven pace cannot fall in step with the program's own rhythm.
		select {
		case <-time.After(wait/2 + rand.N(wait*3/4)):
		case <-ctx.Done():
			return
		}
		due, youngest := r.subjectsToCollect(known)
		factor := min(max(youngest/agePerPauseFactor, leastPauseFactor), mostPauseFactor)
		// The first round has more to do.
		pause := max(min(youngest/forcedAgePart, longestForcedPause), factor*min(took, tookBefore))
		began := r.now()
		wait = time.Second
		if len(due) == 0 {
			continue
		}
		if early := ended + pause - began; early > 0 {
			wait = min(wait, early+cleanupTime)
			continue
		}
		used := r.cpuTimeOf(due)
		r.forceRound(ctx, due, known)
		isAlive := func(s source.Subject) bool { return r.privateMemory(s.Proc).IsKnown() }
		if ctx.Err() == nil && slices.ContainsFunc(due, isAlive) {
			_, _ = r.Dump(Request{Detail: r.config.Detail})
		}
		// To wait for a core costs nothing.
		ended, took, tookBefore = r.now(), min(r.now()-began, max(0, r.cpuTimeOf(due)-used)), took
	}
}

// cpuTimeOf returns how long some processes and the recorder have run.
func (r *Recorder) cpuTimeOf(subjects []source.Subject) time.Duration {
	total, _ := r.poller.OwnCost()
	for _, subject := range subjects {
		_, cpu := r.guard.Usage(subject.Proc)
		total += cpu
	}
	return total
}

// subjectsToCollect returns the processes that are old enough and have run since their last round.
func (r *Recorder) subjectsToCollect(known map[model.ProcessID]forcedState) (due []source.Subject, youngest time.Duration) {
	var all []source.Subject
	r.whileRecording(func() { all = r.platform.Running() })
	now, running := r.now(), map[model.ProcessID]bool{}
	youngest = now
	for _, subject := range all {
		running[subject.Proc.ID] = true
		if age := now - subject.Proc.Start; age >= leastForcedAge && known[subject.Proc.ID].activity != subject.Activity {
			due, youngest = append(due, subject), min(youngest, age)
		}
	}
	maps.DeleteFunc(known, func(id model.ProcessID, _ forcedState) bool { return !running[id] })
	return due, youngest
}

func (r *Recorder) forceRound(ctx context.Context, due []source.Subject, known map[model.ProcessID]forcedState) {
	var started []Capture
	for _, subject := range due {
		state := known[subject.Proc.ID]
		state.activity, state.rounds = subject.Activity, state.rounds+1
		known[subject.Proc.ID] = state
		if state.failures < mostForcedFailures || state.rounds%mostForcedFailures == 0 {
			if capture, isAsked := r.force(subject.Proc); isAsked {
				started = append(started, capture)
			}
		}
	}
	waiting, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	for _, capture := range started {
		ended, err := r.captures.find(waiting, capture.ID, true)
		state := known[capture.Proc.ID]
		state.failures++
		if err != nil || ended.Status != CaptureFailed {
			state.failures = 0
		} else if state.failures == notableFailures {
			r.host.Event(0, model.Event{
				Time: ended.End, Proc: capture.Proc.ID, Kind: model.EventMark, Name: "no forced collection: " + ended.Reason,
				Meaning: model.CollectionRefused, Reason: ended.Reason,
			})
		}
		known[capture.Proc.ID] = state
	}
	if len(started) > 0 {
		time.Sleep(cleanupTime)
	}
}

// force starts a collection, if a source can have the process make one.
func (r *Recorder) force(proc model.ProcessInfo) (_ Capture, isAsked bool) {
	var members []member
	r.whileRecording(func() { members = r.acquire(proc.PID) })
	defer r.release(members...)
	if len(members) == 0 || members[0].Proc.ID != proc.ID {
		return Capture{}, false
	}
	for forcer := range instancesOf[source.Forcer](members[0].process) {
		if !forcer.CanForce() {
			continue
		}
		m := managed{member: members[0]}
		m.capturer, _ = forcer.(source.Capturer)
		capture, err := r.startCapture(m, "", source.CaptureOptions{}, func(ctx context.Context, p *activeCapture) error {
			return p.runUncharged(ctx, func() error { return forcer.ForceCollection(ctx) })
		})
		return capture, err == nil && capture.Status != CaptureInProgress
	}
	return Capture{}, false
}

// runUncharged guards a request as runGuarded does, but takes none of the growth meanwhile
// for ours. Over many rounds that would add up, and hide the program's own.
func (p *activeCapture) runUncharged(ctx context.Context, enter func() error) (err error) {
	p.accepted(headroom.Cost{})
	estimator, ok := p.capturer.(source.Estimator)
	if !ok {
		return enter()
	}
	if !takeSemaphore(ctx, p.growing) {
		return ctx.Err()
	}
	defer func() { <-p.growing }()
	p.Cost, err = estimator.Estimate(ctx, "")
	if err != nil {
		return err
	}
	if err := p.guard.CheckHeadroom(p.Proc, p.Cost, ""); err != nil {
		return fmt.Errorf("%w; make room", err)
	}
	return enter()
}
