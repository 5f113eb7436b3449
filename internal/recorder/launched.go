package recorder

import (
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// The methods here are how the parent of a launched command tells the recorder
// what only a parent can know.

func (r *Recorder) parent() source.Parent { return r.platform.(source.Parent) }

// Started adds a process that has just begun or called exec. root marks the
// command itself.
func (r *Recorder) Started(pid int, root bool) {
	r.whileRecording(func() {
		// The command may be over before the first poll.
		r.parent().Adopt(pid, root)
		if root {
			r.startDueDump(r.poll())
		}
	})
}

// Ignore keeps a helper of ours out of the recording.
func (r *Recorder) Ignore(pid int) { r.whileRecording(func() { r.parent().Ignore(pid) }) }

// Exiting takes a dump while a process is stopped at its exit, with its memory
// still there.
func (r *Recorder) Exiting(pid int) {
	var measured chan struct{}
	r.whileRecording(func() {
		r.parent().Adopt(pid, false)
		if r.isEnding {
			return
		}
		detail := r.schedule.affordable()
		if r.schedule.peakIsDue(r.poll()) {
			detail = r.config.Detail
		}
		measured = make(chan struct{})
		r.start(job{plan: plan{model.AtExit, detail}, exiting: pid, measured: measured})
	})
	if measured != nil {
		<-measured
	}
}

// Ended records the status of a process that is about to be reaped.
func (r *Recorder) Ended(pid int, status syscall.WaitStatus) {
	r.whileRecording(func() { r.parent().Ended(pid, status) })
}

// AnyRunning reports whether a process of the target is left.
func (r *Recorder) AnyRunning() (running bool) {
	r.whileRecording(func() {
		r.platform.Refresh()
		running = len(r.platform.Running()) > 0
	})
	return running
}
