package recorder

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

var (
	// ErrFinished reports a request that came after the recording's end.
	ErrFinished = errors.New("the recording has ended")
	// ErrNotMember reports a pid outside the target.
	ErrNotMember = errors.New("is not a running process of this recording; `memcensus ctl status` lists them")
)

// Dump measures now. Requests are served in order, and none is dropped.
func (r *Recorder) Dump(request Request) (Result, error) { return r.dump(r.captures.ctx, request) }

func (r *Recorder) dump(ctx context.Context, request Request) (Result, error) {
	r.semaphore <- struct{}{}
	defer func() { <-r.semaphore }()
	if err := r.checkMember(request.PID); err != nil {
		return Result{}, err
	}
	request.Minimize = request.Minimize || r.config.Minimize
	d, err := r.take(ctx, job{plan: plan{model.Explicit, request.Detail}, request: request})
	if err != nil {
		return Result{}, err
	}
	result := d.result()
	result.Dump = secret.Masker{}.Dump(result.Dump)
	return result, nil
}

// checkMember fails if the recording has ended, or if pid is neither 0 nor a running process.
func (r *Recorder) checkMember(pid int) error {
	err := ErrFinished
	r.whileRecording(func() {
		err = nil
		if pid == 0 {
			return
		}
		r.platform.Refresh()
		if !slices.ContainsFunc(r.platform.Running(), func(s source.Subject) bool { return s.Proc.PID == pid }) {
			err = fmt.Errorf("pid %d %w", pid, ErrNotMember)
		}
	})
	return err
}

// Mark puts a named moment on the timeline, and returns its time.
func (r *Recorder) Mark(name string) (time.Duration, error) {
	now := r.now()
	err := ErrFinished
	r.whileRecording(func() {
		r.platform.Refresh() // a `ctl` inside the target is recognized only while it runs
		r.out.Event(model.Event{Time: now, Kind: model.EventMark, Name: name})
		r.out.flush()
		err = nil
	})
	if err != nil {
		return 0, err
	}
	r.out.wait()
	return now, r.out.err()
}

// Status says what the recorder watches.
func (r *Recorder) Status() Status {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	status := Status{
		Info: r.config.Info, Footprint: r.footprint, Dumps: r.dumpCount, SkippedTicks: r.end.SkippedTicks, Elapsed: r.now(),
	}
	for _, subject := range r.platform.Running() {
		status.PIDs = append(status.PIDs, subject.Proc.PID)
	}
	return status
}
