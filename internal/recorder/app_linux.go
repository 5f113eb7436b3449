package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/platform/android"
)

// AppRecorder records an Android app. It stands apart from Recorder, whose polls and
// checks rest on this machine's /proc.
type AppRecorder struct {
	app      *android.App
	sampling android.Sampling
	captures *captures
	// status can be read while the device is slow to answer.
	status atomic.Pointer[Status]

	// turn is held by whoever uses device.
	turn     sync.Mutex
	device   *android.Recorder
	finished bool
}

// NewAppRecorder fails unless the app is running. sampling applies once tracking starts.
func NewAppRecorder(ctx context.Context, app *android.App, sampling android.Sampling) (*AppRecorder, error) {
	device, err := app.NewRecorder(ctx)
	return &AppRecorder{app: app, sampling: sampling, captures: newCaptures(), device: device}, err
}

// Begin starts the recording's clock.
func (r *AppRecorder) Begin(sink model.Sink, info model.Info) error {
	return r.inTurn(func() error { return r.device.Begin(model.Rewrite(sink, secret.Masker{}), info) })
}

// inTurn runs use unless the recording has ended.
func (r *AppRecorder) inTurn(use func() error) error {
	r.turn.Lock()
	defer r.turn.Unlock()
	if r.finished {
		return ErrFinished
	}
	err := use()
	status := Status{Info: r.device.Info, Footprint: r.device.Footprint, Dumps: r.device.Dumps}
	for _, proc := range r.device.Running() {
		status.PIDs = append(status.PIDs, proc.PID)
	}
	r.status.Store(&status)
	return err
}

// Status says what the recorder watches. The pids are the device's.
func (r *AppRecorder) Status() Status {
	status := *r.status.Load()
	status.Elapsed = r.device.Now()
	return status
}

// Run dumps at an interval until ctx is done, the app ends or a dump fails. Unless after
// is nil, it is given the footprint of each dump.
func (r *AppRecorder) Run(ctx context.Context, interval, duration time.Duration, after func(footprint int64) error) error {
	var end <-chan time.Time
	if duration > 0 {
		end = time.After(duration) // unlike ctx, it lets a dump that has begun finish
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		_, err := r.Take(ctx, model.Periodic, Request{Detail: model.Light})
		if err == nil && after != nil {
			err = after(r.Status().Footprint)
		}
		if ctx.Err() != nil || errors.Is(err, android.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return nil
		case <-ticker.C:
		}
	}
}

// Dump measures now.
func (r *AppRecorder) Dump(request Request) (Result, error) {
	if request.Minimize {
		return Result{}, errors.New(noAppCollection)
	}
	return r.Take(r.captures.ctx, model.Explicit, request)
}

// Take is Dump with any trigger.
func (r *AppRecorder) Take(ctx context.Context, trigger model.Trigger, request Request) (result Result, err error) {
	err = r.inTurn(func() error {
		dump, err := r.device.Measure(ctx, trigger, request.Detail, request.PID)
		if err != nil {
			return err
		} else if len(dump.Processes) == 0 {
			return fmt.Errorf("pid %d %w", request.PID, ErrNotMember)
		}
		keepMaps(dump, request.Maps)
		result = Result{Dump: dump, Number: r.device.Dumps, Procs: map[model.ProcessID]*model.ProcessInfo{}}
		for _, proc := range r.device.Running() {
			result.Procs[proc.ID] = &proc
		}
		if request.SummaryOnly {
			return nil
		}
		return r.device.Store(dump)
	})
	return result, err
}

// Mark puts a named moment on the timeline, and returns its time.
func (r *AppRecorder) Mark(name string) (time.Duration, error) {
	now := r.device.Now()
	return now, r.inTurn(func() error { return r.device.Note(model.Event{Time: now, Kind: model.EventMark, Name: name}) })
}

// find returns the process with a pid, or for 0 the main one.
func (r *AppRecorder) find(pid int) (found model.ProcessInfo, err error) {
	err = r.inTurn(func() error {
		running := r.device.Running()
		i := slices.IndexFunc(running, func(proc model.ProcessInfo) bool { return pid == 0 || proc.PID == pid })
		switch {
		case len(running) == 0:
			return android.ErrEnded
		case i < 0:
			return fmt.Errorf("pid %d %w", pid, ErrNotMember)
		}
		found = running[i]
		return nil
	})
	return found, err
}

// End gives up the heap dumps under way, and finishes the recording.
func (r *AppRecorder) End() error {
	r.captures.abandon()
	return r.inTurn(func() error {
		r.finished = true
		return r.device.End()
	})
}
