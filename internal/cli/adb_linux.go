package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source/platform/android"
	"github.com/memcensus/memcensus/internal/store/durable"
	"github.com/memcensus/memcensus/internal/units"
)

const adbHelp = " --adb PACKAGE measures an Android app instead."

var (
	appRecordFlags = []string{
		"output", "force", "duration", "interval", "detail-interval", "quiet", "heap", "heap-interval", "heap-buffer", "heap-paused",
		"heap-dump", "dump-above", "anonymize", "anonymize-key", "strip-paths",
	}
	suitsAppRecord = anyOf(appRecordFlags...)
	suitsAppView   = anyOf(slices.Concat(appRecordFlags, []string{"port", "no-open", "strings", "ignore-roots", "max-memory"})...)
	suitsAppSnap   = anyOf("output", "force", "detail", "table", "format", "limit", "at", "pid", "anonymize", "anonymize-key", "strip-paths")
)

func (f *adbFlags) newRecorder(ctx context.Context, flags *measureFlags, sampling android.Sampling) (*recorder.AppRecorder, error) {
	if err := flags.privacy.check(); err != nil {
		return nil, err
	}
	app, err := android.Open(f.app, f.serial)
	if err != nil {
		return nil, err
	}
	return recorder.NewAppRecorder(ctx, app, sampling)
}

// snap is the function snap for an app.
func (f *adbFlags) snap(flags *measureFlags) (*model.Recording, string, error) {
	ctx, stop := untilInterrupted(context.Background())
	defer stop()
	rec, err := f.newRecorder(ctx, flags, android.Sampling{})
	if err != nil {
		return nil, "", err
	}
	var memory model.Memory
	if err := rec.Begin(flags.privacy.filter(&memory), model.Info{Version: version()}); err != nil {
		return nil, "", err
	}
	if _, err := rec.Take(ctx, model.Explicit, recorder.Request{Detail: flags.config.Detail}); err != nil {
		return nil, "", err
	}
	if err := rec.End(); err != nil || flags.output.path == "" {
		return &memory.Recording, ownCommand(), err
	}
	file, err := flags.output.create()
	if err != nil {
		return nil, "", err
	}
	return &memory.Recording, file.reopenCommand(), errors.Join(memory.Recording.CopyTo(census.NewWriter(file)), file.keep())
}

// appRecording is `record --adb`.
type appRecording struct {
	*recorder.AppRecorder
	flags *measureFlags
	file  *outputFile
	// wantsHeapDump is true until the one heap dump has been tried.
	wantsHeapDump   bool
	heapDumpFailure error
}

// appSampling returns the settings of the device's profiler, and whether it runs from the start.
func appSampling(command *cobra.Command, flags *measureFlags, heap *heapProfilerFlags, duration time.Duration) (_ android.Sampling, atOnce bool) {
	sampling := android.Sampling{
		Interval: android.DefaultHeapInterval, BufferSize: heap.options.BufferSize,
		Period: flags.config.DetailPeriod, Longest: cmp.Or(duration, android.LongestSampling) + time.Minute,
	}
	hasInterval := command.Flags().Changed("heap-interval")
	if hasInterval {
		sampling.Interval = heap.options.Interval
	}
	return sampling, (heap.on || hasInterval || command.Flags().Changed("heap-buffer")) && !heap.options.Paused
}

func (f *adbFlags) record(command *cobra.Command, flags *measureFlags, heap *heapProfilerFlags, duration time.Duration) error {
	sampling, tracksAtOnce := appSampling(command, flags, heap, duration)
	switch err := sampling.Check(); {
	case err != nil:
		return exitError{codeUsage, err}
	case flags.config.DumpAbove.Percent > 0:
		return usageError("an app has no memory limit that memcensus knows; give --dump-above a size")
	case flags.unattended.heapDump && flags.output.path == "-":
		return usageError("--heap-dump writes beside the recording; give -o a file")
	}
	ctx, stop := untilInterrupted(command.Context())
	defer stop()
	rec, err := f.newRecorder(ctx, flags, sampling)
	if err != nil {
		return err
	}
	r := &appRecording{AppRecorder: rec, flags: flags, wantsHeapDump: flags.unattended.heapDump}
	r.file, err = flags.createFile(f.app)
	if err != nil {
		return err
	}
	err = r.Begin(flags.privacy.filter(census.NewWriter(r.file)), model.Info{Version: version(), DumpInterval: flags.config.DumpInterval})
	if err == nil && flags.begun != nil {
		err = flags.begun(rec, r.file)
	}
	if err == nil {
		err = r.file.keep()
	}
	if err == nil && tracksAtOnce {
		err = r.StartTracking(ctx)
	}
	if err != nil {
		r.file.Discard()
		return err
	}
	defer serveControl(rec, r.file)()
	err = r.run(ctx, duration)
	stop()
	return r.finish(command.Context(), err)
}

func (r *appRecording) run(ctx context.Context, duration time.Duration) error {
	defer showProgress(func() string {
		return fmt.Sprintf("recording, now %s; Ctrl-C stops", units.Bytes(r.Status().Footprint))
	})()
	above := r.flags.config.DumpAbove.Bytes
	return r.Run(ctx, r.flags.config.DumpInterval, duration, func(footprint int64) (err error) {
		if above > 0 && footprint > above {
			above = 0
			_, err = r.Take(ctx, model.Peak, recorder.Request{Detail: model.Detailed})
			r.dumpHeap(ctx)
		}
		return err
	})
}

// dumpHeap takes the one heap dump. Its failure does not end the recording.
func (r *appRecording) dumpHeap(ctx context.Context) {
	if !r.wantsHeapDump {
		return
	}
	r.wantsHeapDump = false
	dir, _ := filepath.Abs(filepath.Dir(r.file.path))
	capture, err := r.DumpHeap(recorder.HeapDumpRequest{Path: durable.FolderFor(dir)})
	if err == nil {
		name := capture.Proc.Name
		done := showProgress(func() string { return name + " is writing its heap" })
		capture, err = r.Capture(ctx, capture.ID, true)
		done()
	}
	switch {
	case errors.Is(err, android.ErrEnded):
		r.heapDumpFailure = errors.New("the app ended before its heap could be dumped")
	case err != nil:
		r.heapDumpFailure = errors.New("interrupted before the heap dump was complete")
	case capture.Status != recorder.CaptureSucceeded:
		r.heapDumpFailure = errors.New(capture.Reason)
	default:
		fmt.Fprintf(os.Stderr, "Wrote %s (%s).\n", text.Safe(capture.Path), units.Bytes(capture.Bytes.OrZero()))
	}
}

// finish collects what the device still holds, which a second Ctrl-C gives up.
func (r *appRecording) finish(ctx context.Context, failure error) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if failure == nil {
		done := showProgress(func() string { return "fetching the heap profiles" })
		failure = r.FinishTracking(ctx)
		done()
		if r.flags.config.DumpAbove.IsZero() {
			r.dumpHeap(ctx)
		}
	} else {
		_ = r.FinishTracking(ctx) // it fails as the dump did, or else saves the profiles
	}
	if err := errors.Join(r.End(), r.file.finish()); err != nil {
		return err
	}
	if !r.flags.quiet {
		if err := (&fileRecording{file: r.file}).printAnswer(os.Stderr); err != nil {
			return err
		}
	}
	failure = errors.Join(failure, r.heapDumpFailure)
	if failure != nil {
		return fmt.Errorf("%w (what was recorded is kept)", failure)
	}
	return nil
}
