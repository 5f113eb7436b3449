package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/tui"
	"github.com/memcensus/memcensus/internal/recorder"
)

func topCommand() *cobra.Command {
	flags := newMeasureFlags()
	flags.config.Detail, flags.config.PollInterval = model.Light, 500*time.Millisecond
	adb := &flags.adb
	command := &cobra.Command{
		Use:     "top [TARGET]",
		GroupID: groupMeasure,
		Short:   "Watch programs by their true footprint",
		Long: `Show programs by their footprint, live. Enter opens a program's processes, and then
a process's ledger. Without TARGET it watches the whole machine.

` + targetHelp + adbHelp,
		Example: `  memcensus top
  memcensus top --name postgres --interval 5s`,
		RunE: func(command *cobra.Command, _ []string) error {
			target := flags.target.String()
			if adb.app != "" {
				target = "--adb " + adb.app
			}
			if !isTerminal(os.Stdout) || !isTerminal(os.Stdin) {
				return usageError("top needs a terminal; for a script, use `memcensus snap %s --table processes`", target)
			}
			return top(command.Context(), flags)
		},
	}
	target := &flags.target
	addTarget(command, target)
	takeTarget := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		target.All = target.All || len(args) == 0 && !target.Open()
		return takeTarget(command, args)
	}
	addTimeFlag(command, &flags.config.DumpInterval, "interval", "time between updates")
	adb.register(command, anyOf("interval"))
	return command
}

func top(ctx context.Context, flags *measureFlags) error {
	flags.config.PollInterval = min(flags.config.PollInterval, flags.config.DumpInterval)
	rec, err := flags.newRecorder()
	if err != nil {
		return err
	}
	title := cmp.Or(flags.adb.app, flags.target.String())
	if flags.target.All {
		title, _ = os.Hostname()
	} else if len(flags.target.PIDs) > 0 {
		title = "pid " + title
	}
	feed := tui.NewFeed()
	if err := rec.Begin(feed); err != nil {
		return errors.Join(err, rec.Close())
	}
	err = showTop(ctx, title, feed, rec, func(ctx context.Context) (failure error) {
		rec.Run(ctx, func(err error) { failure = err })
		return failure
	})
	return errors.Join(err, rec.End(model.End{}))
}

// showTop shows what measure puts into the feed, until the user quits or measure fails.
func showTop(ctx context.Context, title string, feed *tui.Feed, rec *recorder.Recorder, measure func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		failure = measure(ctx)
		if failure != nil {
			stop()
		}
	}()
	err := tui.Top{
		Title: title, Feed: feed, Ended: ended, Style: styleFor(os.Stdout),
		Inspect: func(pid int) (*model.Dump, error) {
			result, err := rec.Dump(recorder.Request{Detail: model.Detailed, PID: pid, SummaryOnly: true})
			return result.Dump, err
		},
	}.Run(ctx)
	stop()
	<-ended
	return cmp.Or(failure, err)
}
