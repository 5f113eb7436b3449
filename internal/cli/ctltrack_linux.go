package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/units"
)

func ctlTrackCommand() (*cobra.Command, call) {
	var (
		pid      int32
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
	addPIDFlag(command, &pid)
	addFlag(command, &interval, units.ParseBytes, "heap-interval SIZE",
		"with start: mean bytes between samples; 0 records every allocation")
	return command, func(ctx context.Context, recorder *api.Client, args []string) error {
		request := &controlpb.TrackRequest{Start: args[0] == "start", Pid: pid}
		if command.Flags().Changed("heap-interval") {
			request.Interval = &interval
		}
		response, err := recorder.Track(ctx, request)
		if err != nil {
			return err
		}
		return report.PrintTracking(response)
	}
}
