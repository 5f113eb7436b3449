package recorder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/units"
)

// alarmPause keeps a footprint that swings about the threshold from filling the disk.
const alarmPause = 10 * time.Second

// alarm knows when the footprint has risen above Config.DumpAbove.
type alarm struct {
	// limit is the most that the target may use: its cgroup's limit, or the machine's memory.
	limit           int64
	isArmed, raised bool
	last            time.Duration
	count           int
}

// noteLimit arms the alarm. Until the first dump, neither the limit nor what processes share is known.
func (r *Recorder) noteLimit(dump *model.Dump) {
	switch {
	case r.poller == nil: // it has no known limit
	case dump.Cgroup != nil && dump.Cgroup.Limit.IsKnown():
		r.alarm.limit = min(r.poller.MachineMemory(), dump.Cgroup.Limit.OrZero())
	case !r.alarm.isArmed:
		r.alarm.limit = r.poller.MachineMemory()
	}
	r.alarm.isArmed = true
}

// isNewCrossing reports a new crossing. The footprint must fall by a part of the threshold before the next.
func (a *alarm) isNewCrossing(now time.Duration, footprint, threshold int64) bool {
	const rearmPart = 10
	if footprint < threshold-threshold/rearmPart {
		a.raised = false
	}
	if a.raised || footprint < threshold || a.count > 0 && now < a.last+alarmPause {
		return false
	}
	a.raised, a.last = true, now
	a.count++
	return true
}

// checkAlarm returns the work that a new crossing of Config.DumpAbove asks for, or nil. The mutex is held.
func (r *Recorder) checkAlarm() (respond func(context.Context)) {
	if r.config.DumpAbove.IsZero() || !r.alarm.isArmed {
		return nil
	}
	if r.config.Keep > 0 && r.now() > r.alarm.last+r.config.Keep {
		r.alarm.raised = false
	}
	threshold := r.config.DumpAbove.Of(r.alarm.limit)
	if !r.alarm.isNewCrossing(r.now(), r.footprint, threshold) {
		return nil
	}
	r.out.Event(model.Event{Time: r.now(), Kind: model.EventMark, Name: "above " + units.Bytes(threshold)})
	withHeap := r.config.HeapDumpDir != "" && r.alarm.count == 1
	return func(ctx context.Context) {
		// After an error the recording is ending, and Run has the reason.
		result, err := r.dump(ctx, Request{Detail: model.Detailed})
		if err != nil || !withHeap {
			return
		}
		if err := r.dumpOneHeap(ctx, result.largestFirst()); err != nil && ctx.Err() == nil {
			r.host.Event(0, model.Event{
				Time: r.now(), Kind: model.EventMark, Name: "no heap dump: " + err.Error(),
				Meaning: model.HeapDumpRefused, Reason: err.Error(), Private: true,
			})
		}
	}
}

// largestFirst returns the pids of a dump, by falling RSS.
func (result Result) largestFirst() (pids []int) {
	bySize := func(a, b model.ProcessSample) int { return cmp.Compare(b.RSS.OrZero(), a.RSS.OrZero()) }
	for _, sample := range slices.SortedFunc(slices.Values(result.Dump.Processes), bySize) {
		if proc := result.Procs[sample.Proc]; proc != nil {
			pids = append(pids, proc.PID)
		}
	}
	return pids
}

// dumpOneHeap writes the only or the main managed heap into Config.HeapDumpDir, or else the first
// among some pids, and waits for that.
func (r *Recorder) dumpOneHeap(ctx context.Context, pids []int) error {
	request := HeapDumpRequest{Path: durable.FolderFor(r.config.HeapDumpDir), IgnoreHeadroom: r.config.IgnoreHeadroom}
	for _, request.PID = range append([]int{0}, pids...) {
		capture, err := r.DumpHeap(request)
		if err != nil || capture.Status == CaptureNotProfiling {
			continue
		}
		capture, err = r.Capture(ctx, capture.ID, true)
		switch {
		case err != nil:
			return errors.New("interrupted before the heap dump was complete")
		case capture.Status != CaptureSucceeded:
			return errors.New(capture.Reason)
		}
		return nil
	}
	return errors.New("no process runs " + r.managedRuntimes())
}
