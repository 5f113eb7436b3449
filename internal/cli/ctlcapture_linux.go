package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/units"
)

const noWaitUsage = "return at once, with a number for 'memcensus ctl status'"

func ctlGCCommand() (*cobra.Command, call) {
	var (
		request controlpb.CollectGarbageRequest
		pid     int
	)
	command := &cobra.Command{
		Use:   "gc",
		Short: "Make every JVM and Node process collect garbage",
		Long:  "Make every JVM and Node process collect garbage. This enters them, also in a\nrecording made without --heap.",
		Args:  cobra.NoArgs,
	}
	addFlag(command, &pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	command.Flags().BoolVar(&request.IgnoreHeadroom, "ignore-headroom", false, "collect even if a process may run out of memory")
	command.Flags().BoolVar(&request.NoWait, "no-wait", false, noWaitUsage)
	return command, func(ctx context.Context, recorder *api.Client, _ []string) error {
		request.Pid = int32(pid)
		done := showProgress(func() string { return "collecting garbage" })
		response, err := recorder.CollectGarbage(ctx, &request)
		done()
		for _, capture := range response.GetCaptures() {
			err = errors.Join(err, printCapture(capture))
		}
		return err
	}
}

func ctlHeapDumpCommand() (*cobra.Command, call) {
	var (
		output heapDumpFlags
		pid    int
		noWait bool
	)
	command := &cobra.Command{
		Use:   "heap-dump",
		Short: "Write the heap of a JVM or Node process to a file",
		Long: `Write the heap of a JVM or Node process to a file, and link it from the timeline.
This enters the process, also in a recording made without --heap, and stops it
for as long as it writes. It is refused unless every limit has room for the
memory that this takes. The file holds the program's data, secrets included.`,
		Args: cobra.NoArgs,
	}
	addFlag(command, &pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "the process, if there are several"})
	output.register(command, "write the heap dump to `FILE` (default: a new file beside the recording)")
	command.Flags().BoolVar(&noWait, "no-wait", false, noWaitUsage)
	return command, func(ctx context.Context, recorder *api.Client, _ []string) (err error) {
		request := &controlpb.DumpHeapRequest{Pid: int32(pid), Force: output.force, NoWait: true, IgnoreHeadroom: output.ignoreHeadroom}
		if output.path != "" {
			request.Path, err = heapDumpPath(output.path)
			if err != nil {
				return err
			}
		}
		response, err := recorder.DumpHeap(ctx, request)
		if err != nil {
			return err
		}
		capture := response.GetCapture()
		if capture.GetStatus() != controlpb.CaptureStatus_CAPTURE_STATUS_RUNNING {
			return printCapture(capture)
		}
		forewarn(labelOf(capture), capture.GetExpectedAddedBytes(), capture.GetExpectedKeptBytes())
		if noWait {
			return printCapture(capture)
		}
		done := showProgress(func() string { return "writing the heap dump" })
		ended, err := recorder.GetCapture(ctx, &controlpb.GetCaptureRequest{Id: capture.GetId(), Wait: true})
		done()
		if err != nil {
			return err
		}
		return printCapture(ended.GetCapture())
	}
}

func labelOf(c *controlpb.Capture) string {
	return fmt.Sprintf("%s (pid %d)", c.GetProcess(), c.GetPid())
}

func heapDumpPath(given string) (string, error) {
	if given == "-" {
		return "", usageError("a heap dump cannot go to standard output; give -o a file")
	}
	return filepath.Abs(given)
}

func ctlCaptureStatus(ctx context.Context, recorder *api.Client, argument string) error {
	id, err := parsePositive(argument)
	if err != nil {
		return usageError("%q is not the number of a request; `ctl gc` and `ctl heap-dump` print one", argument)
	}
	response, err := recorder.GetCapture(ctx, &controlpb.GetCaptureRequest{Id: uint32(id)})
	if err != nil {
		return err
	}
	return printCapture(response.GetCapture())
}

// printCapture returns a refusal or a failure as an error.
func printCapture(c *controlpb.Capture) (err error) {
	who := text.Safe(labelOf(c))
	what := "garbage collection in " + who
	if c.GetPath() != "" {
		what = "heap dump of " + who
	}
	switch c.GetStatus() {
	case controlpb.CaptureStatus_CAPTURE_STATUS_RUNNING:
		_, err = fmt.Printf("request %d: %s running since %s\n", c.GetId(), what, moment(c.GetStartSeconds()))
	case controlpb.CaptureStatus_CAPTURE_STATUS_SUCCESS:
		_, err = fmt.Printf("request %d: %s done at %s, after %s\n", c.GetId(), what, moment(c.GetEndSeconds()), moment(c.GetEndSeconds()-c.GetStartSeconds()))
		if growth := prose.DescribeGrowth(model.AmountAt(c.AddedBytes), model.AmountAt(c.KeptBytes)); err == nil && growth != "" {
			_, err = fmt.Println(growth)
		}
		if err == nil && c.GetPath() != "" {
			_, err = fmt.Printf("Its %s are read by: %s\n", units.Bytes(c.GetBytes()), text.Safe(shellWords("memcensus", "heap", c.GetPath())))
		}
	case controlpb.CaptureStatus_CAPTURE_STATUS_IN_PROGRESS:
		err = fmt.Errorf("%s: %s; `memcensus ctl status %d` says when it has ended", who, c.GetReason(), c.GetId())
	case controlpb.CaptureStatus_CAPTURE_STATUS_NOT_PROFILING:
		if err = errors.New(c.GetReason()); c.GetPid() != 0 {
			err = fmt.Errorf("%s: %w", who, err)
		}
	default:
		err = fmt.Errorf("request %d: %s failed: %s", c.GetId(), what, c.GetReason())
	}
	return err
}
