package measure

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// DumpHeap makes a running process write its heap, and returns the file. The process is request.PID,
// the descendant that it is a wrapper for, or the main one of the target's app.
func DumpHeap(ctx context.Context, target Target, request recorder.HeapDumpRequest) (string, error) {
	// An interrupted dump must still let go of the process, and be removed from a device.
	ctx, stop := console.UntilInterrupted(ctx)
	defer stop()
	if target.App == "" {
		target.PIDs, request.OrAnother = []int{request.PID}, true
		// If memory runs out after all, the kernel is to end us and not the process.
		_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	}
	rec, err := NewRecorder(target, recorder.DefaultConfig())
	if err != nil {
		return "", err
	}
	capture, err := awaitHeapDump(ctx, rec, request)
	if ambiguous, ok := errors.AsType[recorder.AmbiguousError](err); ok && request.OrAnother {
		err = fmt.Errorf("pid %d has started several programs; give the pid of one: %s",
			request.PID, strings.Join(ambiguous.Candidates, ", "))
	}
	err = errors.Join(err, rec.Close())
	switch {
	case ctx.Err() != nil:
		return "", errors.New("interrupted before the heap dump was complete")
	case err != nil:
		return "", err
	case capture.Status != recorder.CaptureSucceeded:
		return "", fmt.Errorf("cannot dump the heap of %s: %s", capture.Proc.Label(), capture.Reason)
	}
	wrote := fmt.Sprintf("Wrote %s (%s).", text.Safe(capture.Path), units.Bytes(capture.Bytes.OrZero()))
	fmt.Fprintln(os.Stderr, strings.TrimSpace(wrote+" "+prose.DescribeGrowth(capture.Added, capture.Kept)))
	return capture.Path, nil
}

func awaitHeapDump(
	ctx context.Context, rec *recorder.Recorder, req recorder.HeapDumpRequest,
) (recorder.Capture, error) {
	if err := rec.Begin(&model.Memory{}); err != nil {
		return recorder.Capture{}, err
	}
	capture, err := rec.DumpHeap(req)
	if err != nil || capture.Status != recorder.CaptureRunning {
		return capture, err
	}
	if req.OrAnother && capture.Proc.PID != req.PID {
		console.Notef("taking %s, which pid %d has started", capture.Proc.Label(), req.PID)
	}
	WarnOfCost(capture.Proc.Label(), capture.Cost.Resident, capture.Cost.Kept)
	defer console.Progress(capture.Proc.Label() + " is writing its heap")()
	return rec.Capture(ctx, capture.ID, true)
}

// WarnOfCost says what a heap dump that is starting may add to its process and leave there, if that is known.
func WarnOfCost(process string, added, kept int64) {
	if added > 0 {
		fmt.Fprintln(os.Stderr, prose.DescribeCost(text.Safe(process), added, kept))
	}
}
