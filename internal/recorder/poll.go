package recorder

import (
	"context"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/recorder/spikes"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// flushPeriod and one poll stay within the promise that a record reaches the
	// file in a second.
	flushPeriod = 500 * time.Millisecond
	// pollCostShare is the most of a core that polls may take over time; beyond it they
	// come less often. pollCredit is what they may take at once, as when many processes start.
	pollCostShare = 0.05
	pollCredit    = 300 * time.Millisecond
	// idleLookCost is about what it takes to see that one process has not run.
	idleLookCost = time.Microsecond
	// gapPeriods is how many poll periods without a look make a gap.
	gapPeriods = 5
	// processMemory is how long an ended process can still be spoken of, beyond
	// the next periodic dump.
	processMemory = 10 * time.Second
)

// pollTiming follows when polls come, and what they cost.
type pollTiming struct {
	// lastLook is when the last poll or look began, and lastPoll when the last poll ended.
	lastLook, lastPoll time.Duration
	debt               time.Duration
	gapEnd             time.Duration
}

// period returns the time until the next poll, after one that took cost.
func (p *pollTiming) period(cost, sinceLast, wanted time.Duration, processes int) time.Duration {
	p.debt = min(max(0, p.debt-time.Duration(float64(sinceLast)*pollCostShare))+cost, pollCredit+cost)
	if p.debt <= pollCredit {
		cost = time.Duration(processes) * idleLookCost
	}
	return max(wanted, time.Duration(float64(cost)/pollCostShare))
}

// PlatformError reports that the system which runs the target is out of reach. The recording is intact.
type PlatformError struct{ error }

func (e PlatformError) Unwrap() error { return e.error }

// Run takes the scheduled dumps, until ctx is done, Config.Duration has passed or the target is
// over. It calls failed once if the sink fails, and carries on; or with a PlatformError, and returns.
func (r *Recorder) Run(ctx context.Context, failed func(error)) {
	running := ctx
	if r.config.Duration > 0 {
		var cancel context.CancelFunc
		running, cancel = context.WithTimeout(ctx, r.config.Duration)
		defer cancel()
	}
	if r.poller != nil {
		r.runPolls(running, failed)
	} else if err := r.runDumps(ctx, running.Done()); err != nil {
		failed(err)
	}
}

// runDumps is Run on a platform without polls. Unlike ctx, over lets a dump that has begun finish.
func (r *Recorder) runDumps(ctx context.Context, over <-chan struct{}) error {
	ticker := time.NewTicker(r.config.DumpInterval)
	defer ticker.Stop()
	for {
		if !takeSemaphore(ctx, r.semaphore) {
			return nil
		}
		_, err := r.take(ctx, job{plan: plan{model.Periodic, r.config.Detail}})
		<-r.semaphore
		if err != nil && ctx.Err() == nil {
			r.platformErr = PlatformError{err}
		}
		if err != nil {
			return r.platformErr
		}
		var isOver bool
		var respond func(context.Context)
		r.whileRecording(func() {
			r.recordEvents()
			isOver, respond = r.platform.IsOver(), r.checkAlarm()
			r.out.flush()
		})
		if err := r.out.err(); err != nil || isOver {
			return err
		}
		if respond != nil {
			respond(ctx)
		}
		select {
		case <-over:
			return nil
		case <-ticker.C:
		}
	}
}

func (r *Recorder) runPolls(ctx context.Context, failed func(error)) {
	var looks source.Looks
	for reported := false; ctx.Err() == nil; {
		next := r.tick(looks)
		if err := r.out.err(); err != nil && !reported {
			reported = true
			failed(err)
		}
		if next.watch == nil {
			return
		}
		looks = next.watch.Wait(ctx, next.period, next.atMost, gapPeriods*r.config.PollInterval)
	}
	r.whileRecording(func() { r.noteLooks(looks) })
}

// pollWait says how to wait for the next poll. It has no watch if there is none.
type pollWait struct {
	watch          source.Watch
	period, atMost time.Duration
}

func (r *Recorder) noteLooks(looks source.Looks) {
	if !looks.Last.IsZero() {
		r.timing.lastLook = max(r.timing.lastLook, looks.Last.Sub(r.host.start))
		r.end.LongestGap = max(r.end.LongestGap, looks.LongestGap)
	}
}

// tick makes one poll, after some looks that found nothing.
func (r *Recorder) tick(looks source.Looks) (next pollWait) {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.noteLooks(looks)
	began := r.now()
	sinceLast := began - r.timing.lastPoll
	var estimate source.Estimate
	cost := pace.CPUCost(func() { estimate = r.poll() })
	running := estimate.Running
	if running > 0 {
		r.footprint = estimate.Footprint
		r.startDueDump(estimate)
		if respond := r.checkAlarm(); respond != nil {
			go respond(r.captures.ctx)
		}
	}
	if now := r.now(); now >= r.nextFlush {
		// Waking for a flush costs a poll, so with slow polls it waits for the next of them.
		r.nextFlush = began + min(max(flushPeriod, r.config.PollInterval), 2*flushPeriod)
		r.processes.prune(now - r.config.DumpInterval - processMemory)
		r.out.flush()
	}
	if running == 0 && r.platform.IsOver() {
		return pollWait{}
	}
	now := r.now()
	next = pollWait{r.poller.Watch(), r.timing.period(cost, sinceLast, r.config.PollInterval, running), r.nextFlush - now}
	if running > 0 {
		next.atMost = min(next.atMost, r.schedule.nextPeriodic-now)
	}
	if r.lateTick != nil || r.schedule.climbing {
		next.atMost = min(next.atMost, next.period)
	}
	return next
}

func (r *Recorder) poll() source.Estimate {
	began := r.now()
	estimate, shares := r.poller.Poll()
	poll := spikes.Poll{From: r.timing.lastPoll, Time: r.now(), Footprint: estimate.Footprint, Shares: shares}
	if unwatched := poll.Time - r.timing.lastLook; r.timing.lastLook > 0 && unwatched > gapPeriods*r.config.PollInterval/2 {
		poll.Overdue = unwatched
	}
	poll.IsGap = r.noteGap(poll.Time)
	r.timing.lastLook, r.timing.lastPoll = began, poll.Time
	r.recordChanges()
	r.recordEvents()
	if !estimate.IsCalibrated {
		return estimate
	}
	r.timeline.add(model.Poll{Time: poll.Time, Footprint: poll.Footprint}, r.out.Poll)
	if r.pollSink != nil {
		r.out.add(func() { r.pollSink.PollEach(poll) })
		r.out.start()
		return estimate
	}
	r.spikes.Add(poll)
	peak := r.poller.CgroupPeak(poll.Footprint, poll.Faulted())
	r.spikes.Note(model.Spike{Time: (poll.From + poll.Time) / 2, Bytes: peak, Evidence: model.CgroupPeak})
	return estimate
}

// noteGap records the time from the start of the last look to the end of this poll, if that was too long.
func (r *Recorder) noteGap(now time.Duration) bool {
	from := r.timing.lastLook
	if from == 0 {
		return false
	}
	r.end.LongestGap = max(r.end.LongestGap, now-from)
	if now-from <= gapPeriods*r.config.PollInterval {
		return false
	}
	from, r.timing.gapEnd = max(from, r.timing.gapEnd), now
	r.out.Event(model.Event{Time: from, Duration: now - from, Kind: model.EventGap})
	return true
}

func (r *Recorder) recordChanges() {
	for _, proc := range r.platform.Changes() {
		if proc.Root && proc.Args == nil {
			proc.Args = r.config.Info.Command // it ended before they could be read
		}
		wasKnown := r.processes.update(proc)
		r.out.Proc(proc)
		if proc.Exit == nil {
			if !wasKnown {
				r.attachLater(proc)
			}
			continue
		}
		delete(r.reporting, proc.ID)
		delete(r.charges, proc.ID)
		if (wasKnown || r.instances[proc.ID] != nil) && !r.finished {
			r.noteExit(proc)
		}
	}
	r.sourceCalls.start()
}

func (r *Recorder) recordEvents() {
	isFresh := false
	for _, event := range r.host.take() {
		if event.pid != 0 {
			proc, known := r.processes.at(event.pid, event.Time)
			if !known && !r.isLaunched() {
				continue
			}
			if !known {
				proc = r.identify(model.ProcessInfo{Image: model.Image{PID: event.pid}, Start: event.Time}, &isFresh)
			}
			event.Proc = proc.ID
		}
		r.out.Event(event.Event)
	}
}
