package cli

import (
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
)

// appRecordFlags are the flags of record that suit an Android app.
var appRecordFlags = []string{
	"output", "force", "duration", "interval", "detail-interval", "quiet", "heap", "heap-interval", "heap-buffer",
	"heap-paused", "heap-dump", "dump-above", "anonymize", "anonymize-key", "strip-paths",
}

func recordCommand(record func(context.Context, measure.Config) error) *cobra.Command {
	config := defaultConfig()
	command := &cobra.Command{
		Use:     "record TARGET",
		GroupID: groupMeasure,
		Short:   "Record processes that are already running",
		Long: `Record running processes until Ctrl-C, the end of --duration, or the end of the
last of them. Then print the answer.

With --heap, the heap profiler is loaded into each process through ptrace, and
switched off at the end. It sees only what is allocated from then on.

` + targetHelp + adbHelp,
		Example: `  memcensus record 4121
  memcensus record --heap --duration 1m 4121
  memcensus record --name '^postgres$' --duration 10m -o db.census
  memcensus record --cgroup system.slice/nginx.service --interval 5s
  memcensus record --adb com.example.app --heap --heap-dump`,
		RunE: func(command *cobra.Command, _ []string) error { return record(command.Context(), config) },
	}
	addTarget(command, &config.Target.Selection)
	addOutputFlags(command, &config.Output,
		"write the recording to `FILE` (default: a new file here, named after TARGET)")
	addTimeFlag(command, &config.Recorder.Duration, "duration", "stop after this long")
	end := flagsUnder("Heap profiles", command)
	addProfilerFlags(command, &config.Recorder.Options.Heap)
	end()
	addScheduleFlags(command, &config)
	addProviderFlags(command, &config)
	addADBFlags(command, &config.Target, appRecordFlags...)
	return command
}

// addViewTarget gives view the flags of record, and returns what runs it on a target.
func addViewTarget(command *cobra.Command, viewer *report.Viewer) (view func() error, debugDirs *[]string) {
	config := defaultConfig()
	config.Viewer = viewer
	addTarget(command, &config.Target.Selection)
	addOutputFlags(command, &config.Output, "write a target's recording to `FILE` (default: a new file here)")
	addTimeFlag(command, &config.Recorder.Duration, "duration", "stop recording after this long")
	debugDirs = addProfilerFlags(command, &config.Recorder.Options.Heap)
	addScheduleFlags(command, &config)
	addProviderFlags(command, &config)
	viewerFlags := []string{"port", "no-open", "strings", "ignore-roots", "max-memory"}
	addADBFlags(command, &config.Target, slices.Concat(appRecordFlags, viewerFlags)...)
	return func() error {
		if config.Output.Path == "-" {
			return console.Usagef("standard output is for the viewer's address; give -o a file")
		}
		return measure.Record(command.Context(), config)
	}, debugDirs
}
