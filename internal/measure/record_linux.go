package measure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// Record records running processes until they end, the duration is over, or the user interrupts it.
func Record(ctx context.Context, config Config) error {
	if config.Viewer == nil {
		return record(ctx, config)
	}
	interrupted, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	err := record(ctx, config)
	if err == nil && interrupted.Err() == nil {
		console.AwaitInterrupt(interrupted, viewerStays)
	}
	return err
}

func record(parent context.Context, config Config) error {
	ctx, stop := console.UntilInterrupted(parent)
	defer stop()
	recording, err := config.beginFile(cmp.Or(config.Target.App, config.Target.String()))
	if err != nil {
		return err
	}
	attached := console.Progress("attaching; Ctrl-C stops")
	err = recording.Attach(ctx)
	attached()
	if err == nil {
		err = recording.file.Keep()
	}
	if err != nil {
		recording.discard()
		return err
	}
	defer recording.serveControl()()
	if config.Viewer == nil { // which goes on loading dumps
		defer recording.symbols.Close()
	} else {
		defer recording.symbols.Servers.Close()
	}

	done := console.ProgressFunc(func() string {
		status := recording.Status()
		processes := units.Plural(len(status.PIDs), "process")
		return fmt.Sprintf("recording %s, now %s; Ctrl-C stops", processes, units.Bytes(status.Footprint))
	})
	// With no command to see through, there is no point in going on after a failure.
	recording.Run(ctx, func(err error) {
		done()
		if !errors.As(err, new(recorder.PlatformError)) { // which Conclude returns, to follow the answer
			recording.fail(err)
		}
		stop()
	})
	done()
	// A second Ctrl-C gives up what a device still holds.
	concluding, giveUp := console.UntilInterrupted(parent)
	defer giveUp()
	done = console.Progress("finishing; Ctrl-C gives up what is missing")
	missing := recording.Conclude(concluding)
	done()
	recording.finish(model.End{})
	switch {
	case recording.failure != nil:
		return console.ErrReported
	case !config.Quiet:
		err = recording.printAnswer()
	}
	if missing != nil {
		return fmt.Errorf("%w (what was recorded is kept)", missing)
	}
	return err
}
