package cli

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

func recordCommand() *cobra.Command {
	flags := newMeasureFlags()
	var heap heapProfilerFlags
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
		RunE: func(command *cobra.Command, _ []string) error {
			return recordTarget(command, flags, &heap)
		},
	}
	addTarget(command, &flags.target)
	flags.output.register(command, "write the recording to `FILE` (default: a new file here, named after TARGET)")
	addTimeFlag(command, &flags.config.Duration, "duration", "stop after this long")
	flagsUnder("Heap profiles", command, heap.register)
	flags.registerSchedule(command)
	flags.registerProviders(command)
	flags.adb.register(command, suitsAppRecord)
	return command
}

func recordTarget(command *cobra.Command, flags *measureFlags, heap *heapProfilerFlags) error {
	if err := heap.apply(command, &flags.config); err != nil {
		return err
	}
	return record(command.Context(), flags)
}

func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	stopSignals := []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		stopSignals = append(stopSignals, syscall.SIGHUP)
	}
	return signal.NotifyContext(ctx, stopSignals...)
}

func record(parent context.Context, flags *measureFlags) error {
	ctx, stop := untilInterrupted(parent)
	defer stop()
	recording, err := flags.beginFile(cmp.Or(flags.adb.app, flags.target.String()))
	if err != nil {
		return err
	}
	attached := showProgress(func() string { return "attaching; Ctrl-C stops" })
	err = recording.Attach(ctx)
	attached()
	if err == nil {
		err = recording.file.keep()
	}
	if err != nil {
		recording.discard()
		return err
	}
	defer recording.serve()()

	done := showProgress(func() string {
		status := recording.Status()
		return fmt.Sprintf("recording %s, now %s; Ctrl-C stops", units.Plural(len(status.PIDs), "process"), units.Bytes(status.Footprint))
	})
	// With no command to see through, there is no point in going on after a failure.
	recording.Run(ctx, func(err error) {
		done()
		recording.fail(err)
		stop()
	})
	done()
	// A second Ctrl-C gives up what a device still holds.
	concluding, giveUp := untilInterrupted(parent)
	defer giveUp()
	done = showProgress(func() string { return "finishing; Ctrl-C gives up what is missing" })
	missing := recording.Conclude(concluding)
	done()
	recording.finish(model.End{})
	switch {
	case recording.failure != nil:
		return exitError{code: codeFailed}
	case !flags.quiet:
		err = recording.printAnswer(os.Stderr)
	}
	if err == nil && missing != nil {
		return fmt.Errorf("%w (what was recorded is kept)", missing)
	}
	return err
}
