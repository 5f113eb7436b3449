package cli

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/coordinator"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/tui"
)

func topCommand() *cobra.Command {
	flags := newMeasureFlags()
	flags.config.Detail, flags.config.PollInterval = model.Light, 500*time.Millisecond
	command := &cobra.Command{
		Use:     "top [TARGET]",
		GroupID: groupMeasure,
		Short:   "Watch programs by their true footprint",
		Long: `Show programs by their footprint, live. Enter opens a program's processes, and then
a process's ledger. Without TARGET it watches the whole machine.

` + targetHelp,
		Example: `  memcensus top
  memcensus top --name postgres --interval 5s`,
		RunE: func(command *cobra.Command, _ []string) error { return top(command.Context(), flags) },
	}
	target := &flags.config.Target
	addTarget(command, target)
	takeTarget := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		target.All = target.All || len(args) == 0 && !target.Open()
		return takeTarget(command, args)
	}
	addTimeFlag(command, &flags.config.DumpInterval, "interval", "time between updates")
	return command
}

func top(ctx context.Context, flags *measureFlags) error {
	if !isTerminal(os.Stdout) || !isTerminal(os.Stdin) {
		return usageError("top needs a terminal; for a script, use `memcensus snap %s --table processes`", flags.config.Target)
	}
	flags.config.PollInterval = min(flags.config.PollInterval, flags.config.DumpInterval)
	recorder, err := flags.newRecorder()
	if err != nil {
		return err
	}
	ended := make(chan struct{})
	view := tui.Top{
		Title: flags.config.Target.String(), Feed: tui.NewFeed(), Ended: ended, Style: styleFor(os.Stdout),
		Inspect: func(pid int) (*model.Dump, error) {
			result, err := recorder.Dump(coordinator.Request{Detail: model.Detailed, PID: pid, SummaryOnly: true})
			return result.Dump, err
		},
	}
	if flags.config.Target.All {
		view.Title, _ = os.Hostname()
	} else if len(flags.config.Target.PIDs) > 0 {
		view.Title = "pid " + view.Title
	}
	if err := recorder.Begin(view.Feed); err != nil {
		return errors.Join(err, recorder.Close())
	}
	recording, stop := context.WithCancel(ctx)
	go func() {
		defer close(ended)
		recorder.Run(recording, func(error) {}) // the feed cannot fail
	}()
	err = view.Run(ctx)
	stop()
	<-ended
	return errors.Join(err, recorder.End(model.End{}))
}
