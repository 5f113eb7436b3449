package web

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/units"
)

type recorderControls struct {
	recorder *recorder.Recorder
	dir      string
}

// RecorderControls returns the Controls of a recorder. Heap dumps go into dir, which is absolute.
func RecorderControls(recorder *recorder.Recorder, dir string) Controls {
	return recorderControls{recorder, dir}
}

func (c recorderControls) Dump(ctx context.Context, minimize bool) (string, error) {
	before := c.recorder.Status().Footprint
	var result recorder.Result
	var failures []string
	var err error
	if minimize {
		result, failures, err = c.recorder.Minimize(ctx)
	} else {
		result, err = c.recorder.Dump(recorder.Request{Detail: model.Detailed})
	}
	if err != nil {
		return "", err
	}
	totals := footprint.Summarize(result.Dump)
	text := fmt.Sprintf("Took dump %d at %s: %s.", result.Number, units.Time(totals.Time), units.Bytes(totals.Footprint))
	if minimize {
		text = fmt.Sprintf("Minimized from about %s to %s, in dump %d.", units.Bytes(before), units.Bytes(totals.Footprint), result.Number)
	}
	if totals.Missing > 0 {
		text += " It has gaps in " + units.Plural(totals.Missing, "process") + "."
	}
	for _, failure := range failures {
		text += " No collection: " + failure + "."
	}
	return text, nil
}

func (c recorderControls) Track(_ context.Context, on bool) (string, error) {
	result, err := c.recorder.Track(recorder.TrackRequest{On: on})
	switch {
	case err != nil:
		return "", err
	case result.Status == recorder.TrackFailed:
		return "", errors.New("cannot track: " + result.Reason)
	case result.Status == recorder.TrackStarted, result.Status == recorder.TrackStopped:
		return strings.TrimSpace(fmt.Sprintf("Tracking %s at %s. %s", result.Status, units.Time(result.Time), result.Reason)), nil
	}
	return fmt.Sprintf("Tracking is %s.", result.Status), nil
}

func (c recorderControls) WarnOfHeapDump(ctx context.Context, pid int) string {
	// The smallest process is estimated at somewhat less.
	const leastNotable = 128 << 20
	proc, cost := c.recorder.EstimateHeapDump(ctx, recorder.HeapDumpRequest{PID: pid, Path: durable.FolderFor(c.dir)})
	if cost.Kept < leastNotable {
		return ""
	}
	return prose.DescribeCost(proc.Label(), cost.Resident, cost.Kept)
}

func (c recorderControls) DumpHeap(ctx context.Context, pid int) (string, error) {
	capture, err := c.recorder.DumpHeap(recorder.HeapDumpRequest{PID: pid, Path: durable.FolderFor(c.dir)})
	if errors.Is(err, recorder.ErrAmbiguous) {
		return "", errors.New("several processes have a heap to dump; select one in the table first" + strings.TrimPrefix(err.Error(), recorder.ErrAmbiguous.Error()))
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

// await returns a refusal or a failure as an error.
func (c recorderControls) await(ctx context.Context, capture recorder.Capture) (_ recorder.Capture, err error) {
	if capture.Status == recorder.CaptureRunning {
		capture, err = c.recorder.Capture(ctx, capture.ID, true)
	}
	switch {
	case err != nil || capture.Status == recorder.CaptureSucceeded:
		return capture, err
	case capture.Proc.PID == 0:
		return capture, errors.New(capture.Reason)
	}
	return capture, errors.New(capture.Proc.Label() + ": " + capture.Reason)
}
