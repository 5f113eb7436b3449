package recorder

import (
	"cmp"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/units"
)

// TrackRequest starts or stops allocation tracking.
type TrackRequest struct {
	PID int // 0 for all
	On  bool
	// Interval, if known, is the mean number of bytes between samples from now on.
	Interval model.Amount
}

// TrackStatus is the outcome of a TrackRequest.
type TrackStatus string

// The values of TrackStatus.
const (
	TrackStarted        TrackStatus = "started"
	TrackStopped        TrackStatus = "stopped"
	TrackAlreadyRunning TrackStatus = "already running"
	TrackNotRunning     TrackStatus = "not running"
	// TrackChanged says that tracking goes on with a new interval.
	TrackChanged TrackStatus = "changed"
	TrackFailed  TrackStatus = "failed"
)

// TrackResult is a TrackStatus with its time, and the cause and fix of a failure, whole or partial.
type TrackResult struct {
	Status TrackStatus
	Reason string
	Time   time.Duration
}

const (
	noProfiler = "this recording has no heap profiler; start it with `memcensus run --heap`"
	noInterval = "no profiler of these processes can change its interval while it runs; give --heap-interval at the start"
)

// Track passes a request to every profiler, and returns one outcome.
func (r *Recorder) Track(request TrackRequest) (TrackResult, error) {
	if err := r.checkMember(request.PID); err != nil {
		return TrackResult{}, err
	}
	ctx, fetchesProfiles := r.captures.ctx, r.hasProfilesAtStop && !request.On
	if fetchesProfiles {
		// No other dump may take the last profiles, or a number among those of the earlier ones.
		r.semaphore <- struct{}{}
		defer func() { <-r.semaphore }()
	}
	note := func(name string) {
		r.host.Event(request.PID, model.Event{Time: r.now(), Kind: model.EventTrack, Name: name})
	}
	var interval source.Change
	if bytes, given := request.Interval.Get(); given {
		interval = r.changeAll(interval, func(p source.Profiler) source.Change { return p.SetInterval(ctx, request.PID, bytes) })
		if interval.Outcome <= source.Failed {
			return TrackResult{TrackFailed, cmp.Or(interval.Reason, noInterval), r.now()}, nil
		} else if interval.Outcome == source.Changed {
			note(describeInterval(bytes))
		}
	}
	tracking := r.changeAll(source.Change{Reason: interval.Reason}, func(p source.Profiler) source.Change {
		return p.SetTracking(ctx, request.PID, request.On)
	})
	result := TrackResult{TrackNotRunning, tracking.Reason, r.now()}
	switch {
	case tracking.Outcome == source.Changed && request.On:
		result.Status = TrackStarted
	case tracking.Outcome == source.Changed:
		result.Status = TrackStopped
	case interval.Outcome == source.Changed:
		result.Status = TrackChanged
	case tracking.Outcome <= source.Failed:
		result.Status, result.Reason = TrackFailed, cmp.Or(result.Reason, noProfiler)
	case request.On:
		result.Status = TrackAlreadyRunning
	}
	if tracking.Outcome == source.Changed {
		note(string(result.Status))
	}
	if result.Status == TrackStopped && fetchesProfiles {
		_, err := r.take(ctx, job{plan: plan{model.Explicit, model.Light}})
		return result, err
	}
	return result, nil
}

// changeAll applies a change to every profiler, and adds the highest outcome and all reasons to all.
func (r *Recorder) changeAll(all source.Change, apply func(source.Profiler) source.Change) source.Change {
	for _, profiler := range r.profilers {
		change := apply(profiler)
		all.Outcome = max(all.Outcome, change.Outcome)
		if !strings.Contains(all.Reason, change.Reason) {
			all.Reason = strings.TrimPrefix(all.Reason+"; "+change.Reason, "; ")
		}
	}
	return all
}

func describeInterval(interval int64) string {
	if interval == 0 {
		return "every allocation"
	}
	return "a sample every " + units.Bytes(interval)
}
