package recorder

import (
	"cmp"
	"slices"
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

const (
	noProfiler  = "this recording has no heap profiler; start it with `memcensus run --heap`"
	noResampler = "only a JVM or Node recorded with --heap can change its interval; for malloc, give --heap-interval at the start"
)

// Track passes a request to every profiler, and returns one outcome and its time.
func (r *Recorder) Track(request TrackRequest) (source.TrackResult, time.Duration, error) {
	if err := r.checkMember(request.PID); err != nil {
		return source.TrackResult{}, 0, err
	}
	note := func(name string) {
		r.inbox.Event(request.PID, model.Event{Time: r.now(), Kind: model.EventTrack, Name: name})
	}
	var results []source.TrackResult
	if interval, given := request.Interval.Get(); given {
		change := r.setInterval(request.PID, interval)
		if change.Status != source.TrackChanged {
			return change, r.now(), nil
		}
		note(describeInterval(interval))
		results = append(results, change)
	}
	for _, profiler := range r.profilers {
		results = append(results, profiler.Track(request.PID, request.On))
	}
	result := combine(results, noProfiler)
	if result.Status == source.TrackStarted || result.Status == source.TrackStopped {
		note(string(result.Status))
	}
	return result, r.now(), nil
}

func (r *Recorder) setInterval(pid int, interval int64) source.TrackResult {
	var results []source.TrackResult
	for _, profiler := range r.profilers {
		if resampler, ok := profiler.(source.Resampler); ok {
			results = append(results, resampler.SetInterval(pid, interval))
		}
	}
	return combine(results, noResampler)
}

func describeInterval(interval int64) string {
	if interval == 0 {
		return "every allocation"
	}
	return "a sample every " + units.Bytes(interval)
}

// trackPrecedence puts a change before no change, and that before a failure.
var trackPrecedence = []source.TrackStatus{
	source.TrackStarted, source.TrackStopped, source.TrackChanged, source.TrackAlreadyRunning, source.TrackNotRunning,
}

// combine returns the foremost status with the reasons of all. If no profiler was
// concerned, it is a failure for the given reason.
func combine(results []source.TrackResult, unconcerned string) source.TrackResult {
	var reasons []string
	for _, result := range results {
		if result.Reason != "" && result.Status != source.TrackNotProfiling && !slices.Contains(reasons, result.Reason) {
			reasons = append(reasons, result.Reason)
		}
	}
	reason := strings.Join(reasons, "; ")
	for _, status := range trackPrecedence {
		if slices.ContainsFunc(results, func(r source.TrackResult) bool { return r.Status == status }) {
			return source.TrackResult{Status: status, Reason: reason}
		}
	}
	return source.TrackResult{Status: source.TrackFailed, Reason: cmp.Or(reason, unconcerned)}
}
