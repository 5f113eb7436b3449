package recorder

import (
	"errors"
	"fmt"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/model"
)

var (
	// ErrFinished reports a request that came after the recording's end.
	ErrFinished = errors.New("the recording has ended")
	// ErrNotMember reports a pid outside the target.
	ErrNotMember = errors.New("is not a running process of this recording; `memcensus ctl status` lists them")
)

// Dump measures now. Requests wait their turn, in order, and none is dropped.
func (r *Recorder) Dump(request Request) (Result, error) {
	r.semaphore <- struct{}{}
	defer func() { <-r.semaphore }()
	if err := r.checkMember(request.PID); err != nil {
		return Result{}, err
	}
	request.Minimize = request.Minimize || r.config.Minimize
	d := r.take(job{plan: plan{model.Explicit, request.Detail}, request: request})
	if d == nil {
		return Result{}, ErrFinished
	}

	result := Result{Dump: secret.Masker{}.Dump(d.dump), Number: d.number, Procs: map[model.ProcessID]*model.ProcessInfo{}}
	for i := range d.subjects {
		if proc := &d.subjects[i].Proc; proc.ID != 0 {
			result.Procs[proc.ID] = proc
		}
	}
	return result, nil
}

func (r *Recorder) checkMember(pid int) error {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	if r.finished {
		return ErrFinished
	}
	if pid == 0 {
		return nil
	}
	r.group.Refresh()
	r.recordChanges()
	if len(r.subjects(pid)) == 0 {
		return fmt.Errorf("pid %d %w", pid, ErrNotMember)
	}
	return nil
}

// Mark puts a named moment on the timeline, and returns its time.
func (r *Recorder) Mark(name string) (time.Duration, error) {
	now := r.now()
	err := ErrFinished
	r.whileRecording(func() {
		r.group.Refresh() // a `ctl` inside the target is recognized only while it runs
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
	status := Status{Info: r.config.Info, Footprint: r.schedule.previous.Footprint, Dumps: r.dumpCount, SkippedTicks: r.end.SkippedTicks, Elapsed: r.now()}
	for _, proc := range r.group.Procs() {
		status.PIDs = append(status.PIDs, proc.PID)
	}
	return status
}
