package cli

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/daemon"
	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/source/platform/android"
	"github.com/memcensus/memcensus/internal/units"
)

func liveCommands() []*cobra.Command {
	return []*cobra.Command{
		runCommand(measure.Run), recordCommand(measure.Record), snapCommand(), topCommand(), pageCommand(measure.Page),
		serveCommand(daemon.Serve), ctlCommand(), doctorCommand(),
	}
}

// defaultConfig returns what a command that measures does without flags.
func defaultConfig() measure.Config {
	config := measure.Config{Recorder: recorder.DefaultConfig()}
	config.Recorder.Info.Version = version()
	return config
}

// addScheduleFlags adds the flags of the commands that record over time.
func addScheduleFlags(command *cobra.Command, config *measure.Config) {
	c := &config.Recorder
	command.Flags().BoolVarP(&config.Quiet, "quiet", "q", false, "do not print the answer")
	defer flagsUnder("Dumps", command)()
	addTimeFlag(command, &c.DumpInterval, "interval", "time between dumps")
	addTimeFlag(command, &c.PollInterval, "poll", "time between looks at the cheap counters")
	addDetailFlag(command, &c.Detail, "the most that a dump measures")
	addTimeFlag(command, &c.DetailPeriod, "detail-interval",
		"time between dumps of that detail, which hold the heap profiles")
	addFlag(command, &c.CPUShare, parsePercent, fmt.Sprintf("max-cost PERCENT=%g%%", 100*pace.DefaultShare),
		"the CPU budget: the part of a core for all deep reads that nobody asked for")
	c.CPUShare = 0 // without the flag, the recorder chooses by the interval
	command.Flags().BoolVar(&config.Target.ResetPeak, "reset-peak", false,
		"make peak_rss exact; the program's parent then sees a lower peak")
	addUnattendedFlags(command, config)
}

func parsePercent(text string) (float64, error) {
	percent, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, "%")), 64)
	if err != nil || !(percent > 0 && percent <= 100) {
		return 0, fmt.Errorf("%q is not a percentage above 0 and up to 100", text)
	}
	return percent / 100, nil
}

// addUnattendedFlags adds the flags of a recording that waits for trouble.
func addUnattendedFlags(command *cobra.Command, config *measure.Config) {
	c, flags := &config.Recorder, command.Flags()
	addFlag(command, &c.DumpAbove, func(text string) (units.Portion, error) {
		portion, err := units.ParsePortion(text)
		if err == nil && (portion.IsZero() || portion.Percent > 100) {
			err = errors.New("give a size above 0, or up to 100% of the memory limit")
		}
		return portion, err
	}, "dump-above SIZE", "take a detailed dump above this footprint, or this percentage of the limit")
	heapDump := flags.Bool("heap-dump", false, "with --dump-above, also dump the heap of the largest JVM or Node "+
		"process, once; with --adb alone, the app's at the end")
	flags.BoolVar(&c.IgnoreHeadroom, "ignore-headroom", false,
		"with --heap-dump, dump even if the process may run out of memory")
	addTimeFlag(command, &c.Keep, "keep", "keep only about this much of the recording's end")
	addCheck(command, func() (err error) {
		output, isApp := config.Output.Path, config.Target.App != ""
		info, statErr := os.Stat(output)
		switch {
		case c.Keep > 0 && (output == "-" || statErr == nil && !info.Mode().IsRegular()):
			return errors.New("--keep rewrites the recording, so it cannot go to a pipe; give -o a file")
		case *heapDump && c.DumpAbove.IsZero() && !isApp:
			return errors.New("--heap-dump needs --dump-above SIZE; for one now, use `memcensus heap PID`")
		case c.IgnoreHeadroom && !*heapDump:
			return errors.New("--ignore-headroom needs --heap-dump")
		case isApp && c.DumpAbove.Percent > 0:
			return errors.New("an app has no memory limit that memcensus knows; give --dump-above a size")
		case isApp && *heapDump && output == "-":
			return errors.New("--heap-dump writes beside the recording; give -o a file")
		case isApp && c.Options.Heap != nil:
			err = android.CheckBuffer(c.Options.Heap.BufferSize)
		}
		if *heapDump && err == nil {
			c.HeapDumpDir, err = filepath.Abs(filepath.Dir(output))
		}
		return err
	})
}

// addProviderFlags adds the flags that say how providers are asked, and what is kept of their answers.
func addProviderFlags(command *cobra.Command, config *measure.Config) {
	c, flags := &config.Recorder, command.Flags()
	end := flagsUnder("Browsers and SDK clients", command)
	flags.BoolVar(&c.Options.Browser, "browser", false, "ask "+measure.BrowserNames+" what its allocators hold")
	addTimeFlag(command, &c.Options.BrowserTimeout, "browser-timeout", "how long a browser may take to answer")
	flags.BoolVar(&c.Minimize, "minimize", false, "ask SDK clients and browsers to collect garbage and trim first")
	addTimeFlag(command, &c.ProcessTimeout, "timeout", "how long a process may take to answer")
	addTimeFlag(command, &c.ProviderTimeout, "provider-timeout", "how long one provider may take")
	addFlag(command, &c.Concurrency, parsePositive, fmt.Sprint("concurrency N=", c.Concurrency),
		"how many processes are asked at once")
	end()
	defer flagsUnder("Privacy", command)()
	addPrivacyFlags(command, &config.Privacy)
}

// addProfilerFlags adds --heap and its settings, any of which makes *into point at the options.
func addProfilerFlags(command *cobra.Command, into **source.HeapOptions) (debugDirs *[]string) {
	var options source.HeapOptions
	var interval int64
	flags := command.Flags()
	on := flags.Bool("heap", false, "profile allocations by call stack: malloc, mmap, Java and Node")
	addFlag(command, &interval, units.ParseBytes, "heap-interval SIZE="+units.Bytes(malloc.DefaultInterval),
		"mean bytes between samples; 0 records every allocation")
	addFlag(command, &options.BufferSize, units.ParseBytes, "heap-buffer SIZE",
		"the profiler's buffer; raise it if events are lost")
	flags.BoolVar(&options.Paused, "heap-paused", false, "load the profiler, and wait for 'memcensus ctl track start'")
	flags.StringVar(&options.ShimPath, "heap-shim", "", "use the profiler library `FILE` in place of the built-in one")
	addDebugDirFlag(command, &options.DebugDirs)
	addCheck(command, func() error {
		if flags.Changed("heap-interval") {
			options.Interval = model.Known(interval)
		}
		settings := []string{"heap-interval", "heap-buffer", "heap-paused", "heap-shim"}
		if *on || slices.ContainsFunc(settings, flags.Changed) {
			*into = &options
		}
		return nil
	})
	return &options.DebugDirs
}
