package api

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/recorder"
)

// endTimeout is how long the end of a request waits for a recorder, which takes a dump then.
const endTimeout = 10 * time.Second

// Announce is a recorder.Announcer. It tells every other recorder that this user may call.
func Announce(ctx context.Context, c recorder.Capture, most int64) (end func(outcome error)) {
	request := &controlpb.BeginCaptureRequest{
		Pid: int32(c.Proc.PID), Path: valid(c.Path), MostBytes: most, CallerPid: int32(os.Getpid()),
	}
	var ends []func(failure string)
	for _, client := range running() {
		// Pids mean something else to a recorder in another namespace.
		if client.PID != os.Getpid() && procfs.SharesPIDs(client.PID) && client.CheckAwake() == nil {
			ends = append(ends, client.announce(ctx, request))
		}
	}
	return func(outcome error) {
		var failure string
		if outcome != nil {
			failure = valid(outcome.Error())
		}
		for _, end := range ends {
			end(failure)
		}
	}
}

// announce returns once the recorder is ready, or has said that the process is none of its own.
func (c *Client) announce(ctx context.Context, request *controlpb.BeginCaptureRequest) (end func(failure string)) {
	ctx, cancel := context.WithCancel(ctx)
	timer := time.AfterFunc(statusTimeout, cancel)
	stream, err := c.BeginCapture(ctx, request)
	isReady := err == nil && stream.Receive()
	timer.Stop()
	return func(failure string) {
		defer cancel()
		if isReady {
			ctx, cancel := context.WithTimeout(ctx, endTimeout)
			defer cancel()
			_, _ = c.EndCapture(ctx, &controlpb.EndCaptureRequest{Id: stream.Msg().GetId(), Failure: failure})
		}
	}
}

// foreignCaptures holds the channel that takes the outcome of each announced request, by its id.
type foreignCaptures struct{ sync.Map }

func (s *service) BeginCapture(
	ctx context.Context, request *controlpb.BeginCaptureRequest,
	stream *connect.ServerStream[controlpb.BeginCaptureResponse],
) error {
	if s.remote || request.GetPid() <= 0 {
		return invalid("only a caller on this machine can announce a request, and for one of its processes")
	}
	outcome := make(chan error, 1)
	capture, err := s.recorder.NoteCapture(recorder.ForeignCapture{
		PID: int(request.GetPid()), Path: request.GetPath(), Most: request.GetMostBytes(),
		Caller: int(request.GetCallerPid()),
	}, outcome)
	if err == nil && capture.Status != recorder.CaptureRunning {
		return connect.NewError(connect.CodeFailedPrecondition, errors.New(capture.Reason))
	} else if err != nil {
		return failure(err)
	}
	id := uint32(capture.ID)
	s.foreign.Store(id, outcome)
	_ = stream.Send(&controlpb.BeginCaptureResponse{Id: id}) // a failure ends the context
	_, _ = s.recorder.Capture(ctx, capture.ID, true)
	s.foreign.end(id, errors.New("the memcensus that asked for it has ended"))
	return nil
}

func (s *service) EndCapture(
	ctx context.Context, request *controlpb.EndCaptureRequest,
) (*controlpb.EndCaptureResponse, error) {
	var outcome error
	if request.GetFailure() != "" {
		outcome = errors.New(request.GetFailure())
	}
	if !s.foreign.end(request.GetId(), outcome) {
		return nil, invalid("%d is not an announced request that is running", request.GetId())
	}
	if outcome == nil {
		_, _ = s.recorder.Capture(ctx, int(request.GetId()), true)
	}
	return &controlpb.EndCaptureResponse{}, nil
}

// end gives a request its outcome, and reports whether it had none yet.
func (f *foreignCaptures) end(id uint32, outcome error) bool {
	channel, isRunning := f.LoadAndDelete(id)
	if isRunning {
		channel.(chan error) <- outcome
	}
	return isRunning
}
