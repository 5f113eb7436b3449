package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
)

// call is the work of a ctl command, once the recorder is found.
type call func(ctx context.Context, recorder *api.Client, args []string) error

func ctlCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "ctl",
		GroupID: groupMeasure,
		Short:   "Ask a running recorder for a dump, a mark or allocation tracking",
		Long: `Talk to a running 'memcensus run' or 'memcensus record'. Called from inside the
recorded processes, or when only one recorder runs, it needs no configuration.`,
		Example: `  memcensus ctl mark "cache is warm"
  memcensus ctl dump --minimize
  memcensus ctl dump --summary-only --node 'cache/*' --format json
  memcensus ctl --recorder 4100 track start`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usageError("say what to ask for: dump, mark, track or status; see `memcensus ctl --help`")
		},
	}
	choice := command.PersistentFlags().String("recorder", "", "the recorder with this `PID` or socket, or the one that watches that pid")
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
			if refusal, ok := errors.AsType[*connect.Error](err); ok && refusal.Code() == connect.CodeInvalidArgument {
				return usageError("%s", refusal.Message())
			} else if ok && connect.IsWireError(err) {
				return errors.New(refusal.Message())
			} else if ok {
				return fmt.Errorf("the recorder did not answer, and may have ended: %s", refusal.Message())
			}
			return err
		}
		command.AddCommand(subcommand)
	}
	add(ctlDumpCommand())
	add(&cobra.Command{Use: "mark NAME", Short: "Put a named moment on the timeline", Args: cobra.MinimumNArgs(1)}, ctlMark)
	add(ctlTrackCommand())
	add(&cobra.Command{Use: "status", Short: "Say what the recorder watches", Args: cobra.NoArgs}, ctlStatus)
	return command
}

func moment(seconds float64) string { return units.Time(time.Duration(seconds * float64(time.Second))) }

func ctlMark(ctx context.Context, recorder *api.Client, args []string) error {
	_, err := recorder.Mark(ctx, &controlpb.MarkRequest{Name: strings.ToValidUTF8(strings.Join(args, " "), "\uFFFD")})
	return err
}

func ctlStatus(ctx context.Context, recorder *api.Client, _ []string) error {
	status, err := recorder.GetStatus(ctx, &controlpb.GetStatusRequest{})
	if err != nil {
		return err
	}
	_, err = fmt.Printf("Recorder %d has watched %s for %s: %s, %s\n%sfile:   %s\nsocket: %s\n",
		status.GetRecorderPid(), text.Shorten(text.Safe(status.GetTarget()), 60), moment(status.GetSeconds()),
		units.Plural(len(status.GetPids()), "process"), units.Plural(int(status.GetDumps()), "dump"),
		text.Wrap("pids:   ", strings.Trim(fmt.Sprint(status.GetPids()), "[]")), text.Safe(status.GetFile()), recorder.Socket)
	return err
}

func ctlTrackCommand() (*cobra.Command, call) {
	var pid int
	command := &cobra.Command{
		Use:       "track start|stop",
		Short:     "Start or stop allocation tracking in a recording made with --heap",
		ValidArgs: []string{"start", "stop"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
	}
	addFlag(command, &pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	return command, func(ctx context.Context, recorder *api.Client, args []string) error {
		response, err := recorder.Track(ctx, &controlpb.TrackRequest{Start: args[0] == "start", Pid: int32(pid)})
		if err != nil {
			return err
		}
		switch response.GetStatus() {
		case controlpb.TrackStatus_TRACK_STATUS_STARTED:
			_, err = fmt.Fprintln(os.Stdout, "tracking started at", moment(response.GetSeconds()))
		case controlpb.TrackStatus_TRACK_STATUS_STOPPED:
			_, err = fmt.Fprintln(os.Stdout, "tracking stopped at", moment(response.GetSeconds()))
		case controlpb.TrackStatus_TRACK_STATUS_ALREADY_RUNNING:
			err = errors.New("tracking is already running; `memcensus ctl track stop` stops it")
		case controlpb.TrackStatus_TRACK_STATUS_NOT_RUNNING:
			err = errors.New("tracking is not running; `memcensus ctl track start` starts it")
		default:
			err = errors.New("tracking failed: " + response.GetReason())
		}
		return err
	}
}
