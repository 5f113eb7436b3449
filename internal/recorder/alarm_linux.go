package recorder

import (
	"cmp"
	"context"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/units"
)

// alarmPause keeps a footprint that swings about the threshold from filling the disk.
const alarmPause = 10 * time.Second

// alarm knows when the footprint has risen above Config.DumpAbove.
type alarm struct {
	// limit is the most that the target may use: its cgroup's limit, or the machine's memory.
	limit  int64
	raised bool
	last   time.Duration
	count  int
}

func machineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

func (a *alarm) noteLimit(dump *model.Dump) {
	if a.limit == 0 {
		a.limit = machineMemory()
	}
	if dump.Cgroup != nil && dump.Cgroup.Limit.IsKnown() {
		a.limit = min(machineMemory(), dump.Cgroup.Limit.OrZero())
	}
}

// sounds reports a new crossing. The footprint must fall by a tenth before the next.
func (a *alarm) sounds(now time.Duration, footprint, threshold int64) bool {
	if footprint < threshold-threshold/10 {
		a.raised = false
	}
	if a.raised || footprint < threshold || a.count > 0 && now < a.last+alarmPause {
		return false
	}
	a.raised, a.last = true, now
	a.count++
	return true
}

// checkAlarm starts the dumps that --dump-above asks for. The mutex is held.
func (r *Recorder) checkAlarm(footprint int64) {
	// Until the first dump, neither the limit nor what processes share is known.
	if r.config.DumpAbove.IsZero() || r.alarm.limit == 0 {
		return
	}
	if r.config.Keep > 0 && r.now() > r.alarm.last+r.config.Keep {
		r.alarm.raised = false
	}
	threshold := r.config.DumpAbove.Of(r.alarm.limit)
	if !r.alarm.sounds(r.now(), footprint, threshold) {
		return
	}
	r.out.Event(model.Event{Time: r.now(), Kind: model.EventMark, Name: "above " + units.Bytes(threshold)})
	withHeap := r.config.HeapDumpDir != "" && r.alarm.count == 1
	go func() {
		// An error says only that the recording has ended.
		if result, err := r.Dump(Request{Detail: model.Detailed}); err == nil && withHeap {
			r.dumpLargestHeap(result)
		}
	}()
}

func (r *Recorder) dumpLargestHeap(result Result) {
	processes := slices.SortedFunc(slices.Values(result.Dump.Processes), func(a, b model.ProcessSample) int {
		return cmp.Compare(b.RSS.OrZero(), a.RSS.OrZero())
	})
	reason := "no process runs a JVM or Node"
	for _, process := range processes {
		proc := result.Procs[process.Proc]
		if proc == nil {
			continue
		}
		capture, err := r.DumpHeap(HeapDumpRequest{PID: proc.PID, Path: durable.FolderFor(r.config.HeapDumpDir), IgnoreHeadroom: r.config.IgnoreHeadroom})
		if err != nil || capture.Status == CaptureNotProfiling {
			continue
		}
		capture, err = r.Capture(context.Background(), capture.ID, true)
		if err != nil || capture.Status == CaptureSucceeded {
			return
		}
		reason = capture.Reason
		break
	}
	r.inbox.Event(0, model.Event{
		Time: r.now(), Kind: model.EventMark, Name: "no heap dump: " + reason,
		Meaning: model.HeapDumpRefused, Reason: reason, Private: true,
	})
}
