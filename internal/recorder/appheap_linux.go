package recorder

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/android"
)

const noAppCollection = "memcensus cannot make an Android app collect garbage; `memcensus heap` tells what is reachable in a heap dump"

// CollectGarbage refuses: Android's shell has no command that collects and says when it is done.
func (r *AppRecorder) CollectGarbage(CollectionRequest) ([]Capture, error) {
	return []Capture{{Status: CaptureNotProfiling, Reason: noAppCollection}}, nil
}

// DumpHeap starts pulling a Java heap dump, by default of the main process. Dumps go on meanwhile.
func (r *AppRecorder) DumpHeap(request HeapDumpRequest) (Capture, error) {
	proc, err := r.find(request.PID)
	if err != nil {
		return Capture{}, err
	}
	path := request.Path
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path = unusedPath(filepath.Join(path, android.Process{PID: proc.PID, Name: proc.Name}.HeapDumpStem()), r.app.HeapDumpExtension())
	}
	return r.captures.start(Capture{Proc: proc, Path: path, Start: r.device.Now()}, func(ctx context.Context, c Capture) Capture {
		size, err := writeHeap(path, r.app.HeapDumpExtension(), request.Replace, func(partial string) error {
			return r.app.DumpHeap(ctx, proc, partial)
		})
		c.Bytes = size
		event := c.end(ctx, r.device.Now(), err)
		_ = r.inTurn(func() error { return r.device.Note(event) }) // the next dump fails in the same way
		return c
	})
}

// Capture returns the request with an id; with wait, once it has ended.
func (r *AppRecorder) Capture(ctx context.Context, id int, wait bool) (Capture, error) {
	return r.captures.find(ctx, id, wait)
}

// Track starts or stops a session of the device's native heap profiler.
func (r *AppRecorder) Track(request TrackRequest) (result source.TrackResult, at time.Duration, err error) {
	fail := func(reason string) { result = source.TrackResult{Status: source.TrackFailed, Reason: reason} }
	err = r.inTurn(func() error {
		var err error
		at = r.device.Now()
		switch {
		case request.PID != 0:
			fail("the device tracks all of the app's processes together; leave out --pid")
		case request.On && r.device.IsSampling() && request.Interval.IsKnown():
			fail("the device keeps the interval that it began with; stop tracking first")
		case request.On && r.device.IsSampling():
			result.Status = source.TrackAlreadyRunning
		case request.On:
			r.sampling.Interval = request.Interval.Or(model.Known(r.sampling.Interval)).OrZero()
			result.Status, err = source.TrackStarted, r.device.StartSampling(r.captures.ctx, r.sampling)
		case r.device.IsSampling():
			result.Status, err = source.TrackStopped, r.device.StopSampling(r.captures.ctx, model.Explicit)
		default:
			result.Status = source.TrackNotRunning
		}
		if err != nil {
			fail(err.Error())
		}
		if result.Status != source.TrackStarted && result.Status != source.TrackStopped {
			return nil
		}
		return r.device.Note(model.Event{Time: at, Kind: model.EventTrack, Name: string(result.Status)})
	})
	return result, at, err
}

// StartTracking is Track for a recording that tracks from its start.
func (r *AppRecorder) StartTracking(ctx context.Context) error {
	return r.inTurn(func() error { return r.device.StartSampling(ctx, r.sampling) })
}

// FinishTracking fetches the profiles of a session that still runs.
func (r *AppRecorder) FinishTracking(ctx context.Context) error {
	return r.inTurn(func() error { return r.device.StopSampling(ctx, model.AtExit) })
}
