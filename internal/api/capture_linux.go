package api

import (
	"context"
	"os"
	"path/filepath"

	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/recorder"
)

var captureStatuses = map[recorder.CaptureStatus]controlpb.CaptureStatus{
	recorder.CaptureRunning:      controlpb.CaptureStatus_CAPTURE_STATUS_RUNNING,
	recorder.CaptureSucceeded:    controlpb.CaptureStatus_CAPTURE_STATUS_SUCCESS,
	recorder.CaptureFailed:       controlpb.CaptureStatus_CAPTURE_STATUS_FAILED,
	recorder.CaptureInProgress:   controlpb.CaptureStatus_CAPTURE_STATUS_IN_PROGRESS,
	recorder.CaptureNotProfiling: controlpb.CaptureStatus_CAPTURE_STATUS_NOT_PROFILING,
}

func (s *service) CollectGarbage(
	ctx context.Context, request *controlpb.CollectGarbageRequest,
) (*controlpb.CollectGarbageResponse, error) {
	captures, err := s.recorder.CollectGarbage(recorder.CollectionRequest{
		PID: int(request.GetPid()), IgnoreHeadroom: request.GetIgnoreHeadroom(),
	})
	response := &controlpb.CollectGarbageResponse{}
	for _, capture := range captures {
		if err == nil && !request.GetNoWait() {
			capture, err = s.await(ctx, capture)
		}
		response.Captures = append(response.Captures, describeCapture(capture))
	}
	return response, failure(err)
}

func (s *service) DumpHeap(
	ctx context.Context, request *controlpb.DumpHeapRequest,
) (*controlpb.DumpHeapResponse, error) {
	path := request.GetPath()
	switch {
	case path == "":
		path = s.heapDumpDir()
	case s.remote:
		return nil, invalid("over the network a heap dump goes to the daemon's own folder; leave out the path")
	case !filepath.IsAbs(path):
		return nil, invalid("the path of a heap dump must be absolute")
	}
	capture, err := s.recorder.DumpHeap(recorder.HeapDumpRequest{
		PID: int(request.GetPid()), Path: path, Replace: request.GetForce(),
		IgnoreHeadroom: request.GetIgnoreHeadroom(),
	})
	if err == nil && !request.GetNoWait() {
		capture, err = s.await(ctx, capture)
	}
	return &controlpb.DumpHeapResponse{Capture: describeCapture(capture)}, failure(err)
}

// heapDumpDir returns the folder for a new heap dump: that of the recording, unless this goes to a pipe or a device.
func (s *service) heapDumpDir() string {
	if s.host != nil {
		return s.host.Archive().MakeHeapDumpDir()
	}
	if info, err := os.Lstat(s.path()); err == nil && info.Mode().IsRegular() {
		return filepath.Dir(s.path())
	}
	return os.TempDir()
}

func (s *service) GetCapture(
	ctx context.Context, request *controlpb.GetCaptureRequest,
) (*controlpb.GetCaptureResponse, error) {
	capture, err := s.recorder.Capture(ctx, int(request.GetId()), request.GetWait())
	return &controlpb.GetCaptureResponse{Capture: describeCapture(capture)}, failure(err)
}

// await returns a capture as it is once it has ended.
func (s *service) await(ctx context.Context, c recorder.Capture) (recorder.Capture, error) {
	if c.Status != recorder.CaptureRunning {
		return c, nil
	}
	return s.recorder.Capture(ctx, c.ID, true)
}

func describeCapture(c recorder.Capture) *controlpb.Capture {
	described := &controlpb.Capture{
		Id: uint32(c.ID), Status: captureStatuses[c.Status], Reason: valid(c.Reason),
		Pid: int32(c.Proc.PID), Process: valid(c.Proc.Name), Path: valid(c.Path), StartSeconds: c.Start.Seconds(),
		ExpectedAddedBytes: c.Cost.Resident, ExpectedKeptBytes: c.Cost.Kept,
		Bytes: c.Bytes.Pointer(), AddedBytes: c.Added.Pointer(), KeptBytes: c.Kept.Pointer(),
	}
	if c.End != 0 {
		described.EndSeconds = new(c.End.Seconds())
	}
	return described
}
