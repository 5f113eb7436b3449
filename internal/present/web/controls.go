package web

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// RecorderControls are the Controls of a running recorder, or of one program among those that it watches.
type RecorderControls struct {
	Recorder *recorder.Recorder
	// HeapDumpDir returns the absolute path of the folder for a new heap dump.
	HeapDumpDir func() string
	// Program, unless nil, returns the processes that the buttons are confined to, and their footprint.
	Program func() (pids []int, footprint int64)
}

// scope returns the pids that the buttons act on, which are nil for all, and their present footprint.
func (c RecorderControls) scope() (pids []int, bytes int64, err error) {
	if c.Program == nil {
		return nil, c.Recorder.Status().Footprint, nil
	}
	pids, bytes = c.Program()
	if len(pids) == 0 {
		return nil, 0, errors.New("the program is not running")
	}
	return pids, bytes, nil
}

// Dump implements Controls.
func (c RecorderControls) Dump(ctx context.Context, minimize bool) (string, error) {
	pids, before, err := c.scope()
	var result recorder.Result
	var failures []string
	if err == nil && minimize {
		result, failures, err = c.Recorder.Minimize(ctx, pids...)
	} else if err == nil {
		result, err = c.Recorder.Dump(recorder.Request{Detail: model.Detailed})
	}
	if err != nil {
		return "", err
	}
	totals := footprint.Summarize(result.Dump)
	name, at := fmt.Sprint("dump ", result.Number), " at "+units.Time(totals.Time)
	if c.Program != nil { // its recording has numbers, times and totals of its own
		name, at, totals.Missing = "a dump", "", 0
		_, totals.Footprint, err = c.scope()
	}
	after := units.Bytes(totals.Footprint)
	text := fmt.Sprintf("Took %s%s: %s.", name, at, after)
	if minimize {
		text = fmt.Sprintf("Minimized from about %s to %s, in %s.", units.Bytes(before), after, name)
	}
	if totals.Missing > 0 {
		text += " It has gaps in " + units.Plural(totals.Missing, "process") + "."
	}
	for _, failure := range failures {
		text += " No collection: " + failure + "."
	}
	return text, err
}

// Track implements Controls.
func (c RecorderControls) Track(_ context.Context, on bool) (string, error) {
	pids, _, err := c.scope()
	if c.Program == nil {
		pids = []int{0}
	}
	var result recorder.TrackResult
	for _, pid := range pids {
		result, err = c.Recorder.Track(recorder.TrackRequest{PID: pid, On: on})
		if result.Status == recorder.TrackFailed {
			return "", errors.New("cannot track: " + result.Reason)
		}
	}
	text := fmt.Sprintf("Tracking is %s.", result.Status)
	if isSwitched := result.Status == recorder.TrackStarted || result.Status == recorder.TrackStopped; isSwitched {
		text = fmt.Sprintf("Tracking %s at %s. %s", result.Status, units.Time(result.Time), result.Reason)
		if c.Program != nil { // the recorder's time is not that of the program's recording
			text = fmt.Sprintf("Tracking %s. %s", result.Status, result.Reason)
		}
	}
	return strings.TrimSpace(text), err
}

// heapDumpRequest returns the request for the selected process; pid is 0 if none is selected.
func (c RecorderControls) heapDumpRequest(pid int) (recorder.HeapDumpRequest, error) {
	pids, _, err := c.scope()
	if pid == 0 && len(pids) == 1 {
		pid = pids[0]
	} else if pids != nil && !slices.Contains(pids, pid) {
		err = errors.New("select a running process in the table first")
	}
	return recorder.HeapDumpRequest{PID: pid, Path: c.HeapDumpDir()}, err
}

// WarnOfHeapDump implements Controls.
func (c RecorderControls) WarnOfHeapDump(ctx context.Context, pid int) string {
	// The estimate for even the smallest process is only a little below this.
	const minNotable = 128 << 20
	request, err := c.heapDumpRequest(pid)
	if err != nil {
		return ""
	}
	proc, cost := c.Recorder.EstimateHeapDump(ctx, request)
	if cost.Kept < minNotable {
		return ""
	}
	return prose.DescribeCost(proc.Label(), cost.Resident, cost.Kept)
}

// DumpHeap implements Controls.
func (c RecorderControls) DumpHeap(ctx context.Context, pid int) (string, error) {
	request, err := c.heapDumpRequest(pid)
	if err != nil {
		return "", err
	}
	capture, err := c.Recorder.DumpHeap(request)
	if ambiguous, ok := errors.AsType[recorder.AmbiguousError](err); ok {
		return "", fmt.Errorf("several processes have a heap; select one in the table first: %s",
			strings.Join(ambiguous.Candidates, ", "))
	} else if err != nil {
		return "", err
	}
	capture, err = c.await(ctx, capture)
	if capture.IsRisky {
		return "", fmt.Errorf("no heap dump: %w, as in `memcensus heap %d --ignore-headroom`", err, capture.Proc.PID)
	} else if err != nil {
		return "", fmt.Errorf("no heap dump: %w", err)
	}
	wrote := fmt.Sprintf("Wrote %s to %s.", units.Bytes(capture.Bytes.OrZero()), filepath.Base(capture.Path))
	return strings.TrimSpace(wrote + " " + prose.DescribeGrowth(capture.Added, capture.Kept)), nil
}

// await waits for the end of a capture, and returns a refusal or a failure as an error.
func (c RecorderControls) await(ctx context.Context, capture recorder.Capture) (_ recorder.Capture, err error) {
	if capture.Status == recorder.CaptureRunning {
		capture, err = c.Recorder.Capture(ctx, capture.ID, true)
	}
	switch {
	case err != nil || capture.Status == recorder.CaptureSucceeded:
		return capture, err
	case capture.Proc.PID == 0:
		return capture, errors.New(capture.Reason)
	}
	return capture, errors.New(capture.Proc.Label() + ": " + capture.Reason)
}
