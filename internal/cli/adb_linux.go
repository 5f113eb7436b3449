package cli

import (
	"context"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/platform/android"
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

func (f *measureFlags) newAppRecorder() (*recorder.Recorder, error) {
	config := f.config
	if heap := config.Options.Heap; heap != nil && android.CheckBuffer(heap.BufferSize) != nil {
		return nil, exitError{codeUsage, android.CheckBuffer(heap.BufferSize)}
	}
	switch {
	case config.DumpAbove.Percent > 0:
		return nil, usageError("an app has no memory limit that memcensus knows; give --dump-above a size")
	case f.unattended.heapDump && f.output.path == "-":
		return nil, usageError("--heap-dump writes beside the recording; give -o a file")
	}
	app, err := android.Open(f.adb.app, f.adb.serial)
	if err != nil {
		return nil, err
	}
	ctx, stop := untilInterrupted(context.Background())
	defer stop()
	platform, err := app.Connect(ctx)
	if err != nil {
		return nil, err
	}
	config.Platform, config.Sources = platform.Start, []source.Factory{platform.Factory(config.DetailPeriod, config.Duration)}
	config.Detail = model.Light // mappings take too long for any but the dumps that are asked for
	return recorder.New(config)
}
