package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
)

// call is the function that does the work of a ctl command, once the recorder is found.
type call func(ctx context.Context, recorder *api.Client, args []string) error

func ctlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "ctl",
		GroupID: groupMeasure,
		Short:   "Ask a running recorder for a dump, a mark, a heap dump or allocation tracking",
		Long: `Talk to a running 'memcensus run' or 'memcensus record'. Called from inside the
recorded processes, or when only one recorder runs, it needs no configuration.`,
		Example: `  memcensus ctl mark "cache is warm"
  memcensus ctl dump --minimize
  memcensus ctl dump --summary-only --node 'cache/*' --format json
  memcensus ctl heap-dump --pid 4121
  memcensus ctl --recorder 4100 track start`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return console.Usagef("say what to ask for: dump, mark, track, gc, heap-dump or status; see `memcensus ctl --help`")
		},
	}
	choice := command.PersistentFlags().String("recorder", "",
		"the recorder with this `PID` or socket, or the one that watches that pid")
	add := func(subcommand *cobra.Command, work call) {
		subcommand.RunE = func(c *cobra.Command, args []string) error {
			recorder, err := api.Find(c.Context(), *choice)
			if err == nil {
				err = recorder.CheckAwake()
			}
			if err != nil {
				return err
			}
			err = work(c.Context(), recorder, args)
			switch refusal, isRefusal := errors.AsType[*connect.Error](err); {
			case !isRefusal:
				return err
			case refusal.Code() == connect.CodeInvalidArgument:
				return console.Usagef("%s", refusal.Message())
			case connect.IsWireError(err):
				return errors.New(refusal.Message())
			default:
				return fmt.Errorf("the recorder did not answer, and may have ended: %s", refusal.Message())
			}
		}
		command.AddCommand(subcommand)
	}
	add(ctlDumpCommand())
	add(&cobra.Command{Use: "mark NAME", Short: "Put a named moment on the timeline", Args: cobra.MinimumNArgs(1)},
		ctlMark)
	add(ctlTrackCommand())
	add(ctlGCCommand())
	add(ctlHeapDumpCommand())
	add(&cobra.Command{
		Use: "status [REQUEST]", Short: "Say what the recorder watches, or how a gc or heap-dump request has fared",
		Args: cobra.MaximumNArgs(1),
	}, ctlStatus)
	return command
}

func ctlMark(ctx context.Context, recorder *api.Client, args []string) error {
	_, err := recorder.Mark(ctx, &controlpb.MarkRequest{Name: strings.ToValidUTF8(strings.Join(args, " "), "\uFFFD")})
	return err
}

func ctlStatus(ctx context.Context, recorder *api.Client, args []string) error {
	if len(args) == 1 {
		return ctlCaptureStatus(ctx, recorder, args[0])
	}
	status, err := recorder.GetStatus(ctx, &controlpb.GetStatusRequest{})
	if err != nil {
		return err
	}
	return report.PrintStatus(status, recorder.Socket)
}
