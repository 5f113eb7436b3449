package cli

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
)

const noWaitUsage = "return at once, with a number for 'memcensus ctl status'"

func ctlGCCommand() (*cobra.Command, call) {
	var request controlpb.CollectGarbageRequest
	command := &cobra.Command{
		Use:   "gc",
		Short: "Make every JVM and Node process collect garbage",
		Long: `Make every JVM and Node process collect garbage. This enters them, also in a
recording made without --heap.`,
		Args: cobra.NoArgs,
	}
	addPIDFlag(command, &request.Pid)
	command.Flags().BoolVar(&request.IgnoreHeadroom, "ignore-headroom", false,
		"collect even if a process may run out of memory")
	command.Flags().BoolVar(&request.NoWait, "no-wait", false, noWaitUsage)
	return command, func(ctx context.Context, recorder *api.Client, _ []string) error {
		done := console.Progress("collecting garbage")
		response, err := recorder.CollectGarbage(ctx, &request)
		done()
		for _, capture := range response.GetCaptures() {
			err = errors.Join(err, report.PrintCapture(capture))
		}
		return err
	}
}

func ctlHeapDumpCommand() (*cobra.Command, call) {
	var (
		output heapDumpFlags
		pid    int32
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
	addFlag(command, &pid, parsePositive, "pid PID", "the process, if there are several")
	output.register(command, "write the heap dump to `FILE` (default: a new file beside the recording)")
	command.Flags().BoolVar(&noWait, "no-wait", false, noWaitUsage)
	return command, func(ctx context.Context, recorder *api.Client, _ []string) (err error) {
		request := &controlpb.DumpHeapRequest{
			Pid: pid, Force: output.Force, NoWait: true, IgnoreHeadroom: output.ignoreHeadroom,
		}
		if output.Path != "" {
			request.Path, err = filepath.Abs(output.Path)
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
			return report.PrintCapture(capture)
		}
		measure.WarnOfCost(report.ProcessOf(capture), capture.GetExpectedAddedBytes(), capture.GetExpectedKeptBytes())
		if noWait {
			return report.PrintCapture(capture)
		}
		done := console.Progress("writing the heap dump")
		ended, err := recorder.GetCapture(ctx, &controlpb.GetCaptureRequest{Id: capture.GetId(), Wait: true})
		done()
		if err != nil {
			return err
		}
		return report.PrintCapture(ended.GetCapture())
	}
}

func ctlCaptureStatus(ctx context.Context, recorder *api.Client, argument string) error {
	id, err := parsePositive[int](argument)
	if err != nil {
		return console.Usagef("%q is not the number of a request; `ctl gc` and `ctl heap-dump` print one", argument)
	}
	response, err := recorder.GetCapture(ctx, &controlpb.GetCaptureRequest{Id: uint32(id)})
	if err != nil {
		return err
	}
	return report.PrintCapture(response.GetCapture())
}
