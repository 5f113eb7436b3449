package cli

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/format/census"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// unattendedFlags are for a recording that waits for trouble.
type unattendedFlags struct {
	keep     time.Duration
	heapDump bool
}

func (f *unattendedFlags) register(command *cobra.Command, config *recorder.Config) {
	addFlag(command, &config.DumpAbove, func(text string) (units.Portion, error) {
		portion, err := units.ParsePortion(text)
		if err == nil && (portion.IsZero() || portion.Percent > 100) {
			err = errors.New("give a size above 0, or up to 100% of the memory limit")
		}
		return portion, err
	}, flagSpec{name: "dump-above", placeholder: "SIZE", usage: "take a detailed dump above this footprint, or this percentage of the limit"})
	command.Flags().BoolVar(&f.heapDump, "heap-dump", false, "with --dump-above, also dump the heap of the largest JVM or Node process, once; with --adb alone, the app's at the end")
	command.Flags().BoolVar(&config.IgnoreHeadroom, "ignore-headroom", false, "with --heap-dump, dump even if the process may run out of memory")
	addTimeFlag(command, &f.keep, "keep", "keep only about this much of the recording's end")
}

func (f *unattendedFlags) apply(config *recorder.Config, output string, isApp bool) (err error) {
	if info, err := os.Stat(output); f.keep > 0 && (output == "-" || err == nil && !info.Mode().IsRegular()) {
		return usageError("--keep rewrites the recording, so it cannot go to a pipe; give -o a file")
	}
	if f.heapDump && config.DumpAbove.IsZero() && !isApp {
		return usageError("--heap-dump needs --dump-above SIZE; for one now, use `memcensus heap PID`")
	}
	if config.IgnoreHeadroom && !f.heapDump {
		return usageError("--ignore-headroom needs --heap-dump")
	}
	config.Keep = f.keep
	if f.heapDump {
		config.HeapDumpDir, err = filepath.Abs(filepath.Dir(output))
	}
	return err
}

func (f *unattendedFlags) newWriter(file *outputFile) *census.Writer {
	if f.keep > 0 {
		return census.NewRollingWriter(file, f.keep)
	}
	return census.NewWriter(file)
}
