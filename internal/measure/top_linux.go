package measure

import (
	"cmp"
	"context"
	"errors"
	"os"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/tui"
	"github.com/memcensus/memcensus/internal/recorder"
)

// Top shows a target's programs in the terminal, until the user quits or measuring fails.
func Top(ctx context.Context, config Config) error {
	config.Recorder.PollInterval = min(config.Recorder.PollInterval, config.Recorder.DumpInterval)
	feed := tui.NewFeed()
	rec, err := config.begin(feed)
	if err != nil {
		return err
	}
	title := cmp.Or(config.Target.App, config.Target.String())
	if config.Target.All {
		title, _ = os.Hostname()
	} else if len(config.Target.PIDs) > 0 {
		title = "pid " + title
	}

	ctx, stop := context.WithCancel(ctx)
	ended := make(chan struct{})
	var failure error
	go func() {
		defer close(ended)
		rec.Run(ctx, func(err error) { failure = err })
		if failure != nil {
			stop()
		}
	}()
	err = tui.Top{
		Title: title, Feed: feed, Ended: ended, Style: console.StyleFor(os.Stdout),
		Inspect: func(pid int) (*model.Dump, error) {
			result, err := rec.Dump(recorder.Request{Detail: model.Detailed, PID: pid, SummaryOnly: true})
			return result.Dump, err
		},
	}.Run(ctx)
	stop()
	<-ended
	return errors.Join(cmp.Or(failure, err), rec.End(model.End{}))
}
