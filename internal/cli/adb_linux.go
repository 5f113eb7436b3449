package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/android"
	"github.com/memcensus/memcensus/internal/units"
)

const adbHelp = " --adb PACKAGE measures an Android app instead."

var (
	suitsAppRecord = anyOf("output", "force", "duration", "interval", "quiet", "heap", "heap-interval", "heap-dump", "dump-above",
		"anonymize", "anonymize-key", "strip-paths")
	suitsAppSnap = anyOf("output", "force", "detail", "table", "format", "limit", "at", "pid", "anonymize", "anonymize-key", "strip-paths")
)

func (f *adbFlags) newRecorder(ctx context.Context, flags *measureFlags) (*android.Recorder, error) {
	if err := flags.privacy.check(); err != nil {
		return nil, err
	}
	app, err := android.Open(f.app, f.serial)
	if err != nil {
		return nil, err
	}
	return app.NewRecorder(ctx)
}

// snap is the function snap for an app.
func (f *adbFlags) snap(flags *measureFlags) (*model.Recording, string, error) {
	ctx, stop := untilInterrupted(context.Background())
	defer stop()
	recorder, err := f.newRecorder(ctx, flags)
	if err != nil {
		return nil, "", err
	}
	var memory model.Memory
	if err := recorder.Begin(flags.privacy.filter(&memory), model.Info{Version: version()}); err != nil {
		return nil, "", err
	}
	if _, err := recorder.Dump(ctx, model.Explicit, flags.config.Detail); err != nil {
		return nil, "", err
	}
	if err := recorder.End(); err != nil || flags.output.path == "" {
		return &memory.Recording, shellWords(append([]string{"memcensus"}, os.Args[1:]...)...), err
	}
	file, err := flags.output.create()
	if err != nil {
		return nil, "", err
	}
	return &memory.Recording, file.reopenCommand(), errors.Join(memory.Recording.CopyTo(census.NewWriter(file)), file.keep())
}

// appRecording is `record --adb`.
type appRecording struct {
	*android.Recorder
	flags *measureFlags
	file  *outputFile
	// wantsHeapDump is true until the one heap dump has been tried.
	wantsHeapDump   bool
	heapDumpFailure error
	footprint       atomic.Int64
}

func (f *adbFlags) record(command *cobra.Command, flags *measureFlags, heap *heapProfilerFlags, duration time.Duration) error {
	switch above := flags.config.DumpAbove; {
	case above.Percent > 0:
		return usageError("an app has no memory limit that memcensus knows; give --dump-above a size")
	case flags.unattended.heapDump && flags.output.path == "-":
		return usageError("--heap-dump writes beside the recording; give -o a file")
	}
	ctx, stop := untilInterrupted(command.Context())
	defer stop()
	recorder, err := f.newRecorder(ctx, flags)
	if err != nil {
		return err
	}
	r := &appRecording{Recorder: recorder, flags: flags, wantsHeapDump: flags.unattended.heapDump}
	if r.file, err = flags.createFile(f.app); err != nil {
		return err
	}
	err = r.Begin(flags.privacy.filter(census.NewWriter(r.file)), model.Info{Version: version(), DumpInterval: flags.config.DumpInterval})
	if err == nil {
		err = r.file.keep()
	}
	if hasInterval := command.Flags().Changed("heap-interval"); err == nil && (heap.on || hasInterval) {
		if !hasInterval {
			heap.options.Interval = android.DefaultHeapInterval
		}
		err = r.StartSampling(ctx, heap.options.Interval, cmp.Or(duration, android.LongestSampling)+time.Minute)
	}
	if err != nil {
		r.file.discard()
		return err
	}
	err = r.run(ctx, duration)
	stop()
	return r.finish(command.Context(), err)
}

// run dumps until it is time to stop. A dump that has begun is finished, unless interrupted.
func (r *appRecording) run(ctx context.Context, duration time.Duration) error {
	defer showProgress(func() string { return fmt.Sprintf("recording, now %s; Ctrl-C stops", units.Bytes(r.footprint.Load())) })()
	var end <-chan time.Time
	if duration > 0 {
		end = time.After(duration)
	}
	ticker := time.NewTicker(r.flags.config.DumpInterval)
	defer ticker.Stop()
	for above := r.flags.config.DumpAbove.Bytes; ; {
		totals, err := r.Dump(ctx, model.Periodic, model.Light)
		r.footprint.Store(totals.Footprint)
		if err == nil && above > 0 && totals.Footprint > above {
			above = 0
			_, err = r.Dump(ctx, model.Peak, model.Detailed)
			r.dumpHeap(ctx)
		}
		if ctx.Err() != nil || errors.Is(err, android.ErrEnded) {
			return nil
		} else if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-end:
			return nil
		case <-ticker.C:
		}
	}
}

// dumpHeap takes the one heap dump. Its failure does not end the recording.
func (r *appRecording) dumpHeap(ctx context.Context) {
	wanted := r.wantsHeapDump
	r.wantsHeapDump = false
	process, isRunning := r.Main()
	switch {
	case !wanted:
	case !isRunning:
		r.heapDumpFailure = errors.New("the app ended before its heap could be dumped")
	default:
		_, r.heapDumpFailure = saveAppHeap(process, outputFlags{path: filepath.Dir(r.file.path)}, func(out io.Writer, path string) error {
			return r.DumpHeap(ctx, process, out, path)
		})
	}
}

// finish collects what the device still holds, which a second Ctrl-C gives up.
func (r *appRecording) finish(ctx context.Context, failure error) error {
	ctx, stop := untilInterrupted(ctx)
	defer stop()
	if failure == nil {
		done := showProgress(func() string { return "fetching the heap profiles" })
		failure = r.StopSampling(ctx)
		done()
		if r.flags.config.DumpAbove.IsZero() {
			r.dumpHeap(ctx)
		}
	} else {
		_ = r.StopSampling(ctx) // it fails as the dump did, or else saves the profiles
	}
	if err := r.End(); err != nil {
		return err
	}
	if !r.flags.quiet {
		if err := (&fileRecording{file: r.file}).printAnswer(os.Stderr); err != nil {
			return err
		}
	}
	if failure = errors.Join(failure, r.heapDumpFailure); failure != nil {
		return fmt.Errorf("%w (what was recorded is kept)", failure)
	}
	return nil
}
