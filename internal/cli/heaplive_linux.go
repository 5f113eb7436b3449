package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// dumpLiveHeap makes a JVM or Node process write its heap, and returns the file.
func dumpLiveHeap(ctx context.Context, pid int, output heapDumpFlags) (string, error) {
	path, err := heapDumpPath(cmp.Or(output.path, "."))
	if err != nil {
		return "", err
	}
	// An interrupted dump must still let go of the process.
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	// If memory runs out after all, the kernel is to end us and not the process.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	flags := newMeasureFlags()
	flags.target.PIDs = []int{pid}
	rec, err := flags.newRecorder()
	if err != nil {
		return "", err
	}
	capture, err := awaitHeapDump(ctx, rec, recorder.HeapDumpRequest{PID: pid, Path: path, Replace: output.force, IgnoreHeadroom: output.ignoreHeadroom})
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

func awaitHeapDump(ctx context.Context, rec *recorder.Recorder, request recorder.HeapDumpRequest) (recorder.Capture, error) {
	if err := rec.Begin(&model.Memory{}); err != nil {
		return recorder.Capture{}, err
	}
	capture, err := rec.DumpHeap(request)
	if err != nil || capture.Status != recorder.CaptureRunning {
		return capture, err
	}
	forewarn(capture.Proc.Label(), capture.Cost.Resident, capture.Cost.Kept)
	defer showProgress(func() string { return fmt.Sprintf("pid %d is writing its heap", request.PID) })()
	return rec.Capture(ctx, capture.ID, true)
}

// forewarn says what a heap dump that is starting may cost its process, if that is known.
func forewarn(who string, most, kept int64) {
	if most > 0 {
		fmt.Fprintln(os.Stderr, prose.DescribeCost(text.Safe(who), most, kept))
	}
}
