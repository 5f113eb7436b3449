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
	if err != nil {
		return nil, failure(err)
	}
	response := &controlpb.CollectGarbageResponse{Captures: make([]*controlpb.Capture, len(captures))}
	for i, capture := range captures {
		response.Captures[i], err = s.describeCapture(ctx, capture, !request.GetNoWait())
		if err != nil {
			return nil, err
		}
	}
	return response, nil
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
	if err != nil {
		return nil, failure(err)
	}
	described, err := s.describeCapture(ctx, capture, !request.GetNoWait())
	return &controlpb.DumpHeapResponse{Capture: described}, err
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
	capture, err := s.recorder.Capture(ctx, int(request.GetId()), false)
	if err != nil {
		return nil, failure(err)
	}
	described, err := s.describeCapture(ctx, capture, request.GetWait())
	return &controlpb.GetCaptureResponse{Capture: described}, err
}

func (s *service) describeCapture(
	ctx context.Context, c recorder.Capture, wait bool,
) (_ *controlpb.Capture, err error) {
	if wait && c.Status == recorder.CaptureRunning {
		c, err = s.recorder.Capture(ctx, c.ID, true)
		if err != nil {
			return nil, failure(err)
		}
	}
	described := &controlpb.Capture{
		Id: uint32(c.ID), Status: captureStatuses[c.Status], Reason: valid(c.Reason),
		Pid: int32(c.Proc.PID), Process: valid(c.Proc.Name), Path: valid(c.Path), StartSeconds: c.Start.Seconds(),
		ExpectedAddedBytes: c.Cost.Resident, ExpectedKeptBytes: c.Cost.Kept,
		Bytes: c.Bytes.Pointer(), AddedBytes: c.Added.Pointer(), KeptBytes: c.Kept.Pointer(),
	}
	if c.End != 0 {
		described.EndSeconds = new(c.End.Seconds())
	}
	return described, nil
}
