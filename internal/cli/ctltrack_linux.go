package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/units"
)

var trackSuccesses = map[controlpb.TrackStatus]string{
	controlpb.TrackStatus_TRACK_STATUS_STARTED: "tracking started",
	controlpb.TrackStatus_TRACK_STATUS_STOPPED: "tracking stopped",
	controlpb.TrackStatus_TRACK_STATUS_CHANGED: "the interval changed",
}

func ctlTrackCommand() (*cobra.Command, call) {
	var (
		pid      int
		interval int64
	)
	command := &cobra.Command{
		Use:   "track start|stop",
		Short: "Start or stop allocation tracking in a recording made with --heap",
		Long: `Start or stop allocation tracking in a recording made with --heap. Java and Node
heaps can also change their interval; malloc keeps the one that it began with.`,
		ValidArgs: []string{"start", "stop"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	addFlag(command, &pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	addFlag(command, &interval, units.ParseBytes, flagSpec{
		name: "heap-interval", placeholder: "SIZE", usage: "with start: mean bytes between samples; 0 records every allocation",
	})
	return command, func(ctx context.Context, recorder *api.Client, args []string) error {
		request := &controlpb.TrackRequest{Start: args[0] == "start", Pid: int32(pid)}
		if command.Flags().Changed("heap-interval") {
			request.Interval = &interval
		}
		response, err := recorder.Track(ctx, request)
		if err != nil {
			return err
		}
		status := response.GetStatus()
		if status != controlpb.TrackStatus_TRACK_STATUS_FAILED && response.GetReason() != "" {
			printWarnings([]string{response.GetReason()})
		}
		switch {
		case trackSuccesses[status] != "":
			_, err = fmt.Println(trackSuccesses[status], "at", moment(response.GetSeconds()))
			return err
		case status == controlpb.TrackStatus_TRACK_STATUS_ALREADY_RUNNING:
			return errors.New("tracking is already running; `memcensus ctl track stop` stops it")
		case status == controlpb.TrackStatus_TRACK_STATUS_NOT_RUNNING:
			return errors.New("tracking is not running; `memcensus ctl track start` starts it")
		}
		return errors.New("tracking failed: " + response.GetReason())
	}
}
