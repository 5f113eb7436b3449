// Package api serves a running recorder's control calls, and finds a recorder to
// call. The calls are defined in proto/memcensus/control/v1/control.proto.
package api

import (
	"context"
	"errors"
	"fmt"
	"os"

	"connectrpc.com/connect"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/api/controlpb"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/recorder"
)

const (
	maxMarkBytes = 1 << 10
	maxInterval  = 1 << 30
)

// service answers the control calls for one recorder.
type service struct {
	recorder *recorder.Recorder
	file     File
	// host is set in place of file for `serve`, and remote if the caller may be another user, on another machine.
	host    Host
	remote  bool
	foreign foreignCaptures
}

// path returns the file of the recording, or the folder of `serve`.
func (s *service) path() string {
	if s.host != nil {
		return s.host.Archive().Dir()
	}
	return s.file.Path()
}

func invalid(format string, args ...any) error {
	return connect.NewError(connect.CodeInvalidArgument, fmt.Errorf(format, args...))
}

// failure gives a recorder's error its code in the protocol. It returns nil for nil.
func failure(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.As(err, new(recorder.AmbiguousError)):
		return connect.NewError(connect.CodeInvalidArgument, err)
	case errors.Is(err, recorder.ErrNotMember), errors.Is(err, recorder.ErrNoSuchCapture):
		return connect.NewError(connect.CodeNotFound, err)
	case errors.Is(err, recorder.ErrFinished):
		return connect.NewError(connect.CodeFailedPrecondition, err)
	}
	return connect.NewError(connect.CodeInternal, err)
}

func (s *service) GetStatus(context.Context, *controlpb.GetStatusRequest) (*controlpb.GetStatusResponse, error) {
	status := s.recorder.Status()
	response := &controlpb.GetStatusResponse{
		RecorderPid:  int32(os.Getpid()),
		Target:       valid(explain.Subject(status.Info)),
		File:         valid(s.path()),
		Dumps:        uint32(status.Dumps),
		SkippedTicks: uint32(status.SkippedTicks),
		Seconds:      status.Elapsed.Seconds(),
	}
	for _, pid := range status.PIDs {
		response.Pids = append(response.Pids, int32(pid))
	}
	return response, nil
}

var (
	details = map[controlpb.Detail]model.Detail{
		controlpb.Detail_DETAIL_UNSPECIFIED: model.Detailed,
		controlpb.Detail_DETAIL_BACKGROUND:  model.Background,
		controlpb.Detail_DETAIL_LIGHT:       model.Light,
		controlpb.Detail_DETAIL_DETAILED:    model.Detailed,
	}
	mapsOptions = map[controlpb.Maps]recorder.MapsOption{
		controlpb.Maps_MAPS_UNSPECIFIED: recorder.AllMaps,
		controlpb.Maps_MAPS_NONE:        recorder.NoMaps,
		controlpb.Maps_MAPS_MODULES:     recorder.ModuleMaps,
		controlpb.Maps_MAPS_ALL:         recorder.AllMaps,
	}
	trackStatuses = map[recorder.TrackStatus]controlpb.TrackStatus{
		recorder.TrackStarted:        controlpb.TrackStatus_TRACK_STATUS_STARTED,
		recorder.TrackStopped:        controlpb.TrackStatus_TRACK_STATUS_STOPPED,
		recorder.TrackAlreadyRunning: controlpb.TrackStatus_TRACK_STATUS_ALREADY_RUNNING,
		recorder.TrackNotRunning:     controlpb.TrackStatus_TRACK_STATUS_NOT_RUNNING,
		recorder.TrackChanged:        controlpb.TrackStatus_TRACK_STATUS_CHANGED,
		recorder.TrackFailed:         controlpb.TrackStatus_TRACK_STATUS_FAILED,
	}
)

func (s *service) Dump(_ context.Context, request *controlpb.DumpRequest) (*controlpb.DumpResponse, error) {
	detail, knownDetail := details[request.GetDetail()]
	maps, knownMaps := mapsOptions[request.GetMaps()]
	if !knownDetail || !knownMaps || request.GetPid() < 0 {
		return nil, invalid("detail, maps or pid has a value that this recorder does not know")
	}
	if wantsMaps(request) {
		detail = model.Detailed
	}
	result, err := s.recorder.Dump(recorder.Request{
		Detail:      detail,
		Maps:        maps,
		PID:         int(request.GetPid()),
		SummaryOnly: request.GetSummaryOnly(),
		Minimize:    request.GetMinimize(),
	})
	if err != nil {
		return nil, failure(err)
	}
	response := summarize(result, request)
	if s.host != nil {
		response.Dump = nil // each program's recording counts for itself
	}
	return response, nil
}

func (s *service) Mark(_ context.Context, request *controlpb.MarkRequest) (*controlpb.MarkResponse, error) {
	if name := request.GetName(); name == "" || len(name) > maxMarkBytes {
		return nil, invalid("a mark needs a name of 1 to %d bytes", maxMarkBytes)
	}
	at, err := s.recorder.Mark(request.GetName())
	return &controlpb.MarkResponse{Seconds: at.Seconds()}, failure(err)
}

func (s *service) Track(_ context.Context, request *controlpb.TrackRequest) (*controlpb.TrackResponse, error) {
	interval := request.GetInterval()
	if interval < 0 || interval > maxInterval || request.Interval != nil && !request.GetStart() {
		return nil, invalid("an interval goes with start, and is 0 or a size up to 1 GiB")
	}
	result, err := s.recorder.Track(recorder.TrackRequest{
		PID: int(request.GetPid()), On: request.GetStart(), Interval: model.AmountAt(request.Interval),
	})
	return &controlpb.TrackResponse{
		Status: trackStatuses[result.Status], Reason: valid(result.Reason), Seconds: result.Time.Seconds(),
	}, failure(err)
}
