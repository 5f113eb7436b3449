package api

import (
	"context"
	"testing"

	"github.com/memcensus/memcensus/internal/api/controlpb"
)

// watcherOf41 is a recorder whose target has the pid 41.
type watcherOf41 struct {
	controlpb.ControlServiceClient
	target string
}

func (w watcherOf41) GetStatus(context.Context, *controlpb.GetStatusRequest) (*controlpb.GetStatusResponse, error) {
	return &controlpb.GetStatusResponse{Target: w.target, Pids: []int32{41}}, nil
}

func TestADevicesPIDIsNotTakenForOneOfThisMachine(t *testing.T) {
	clients := []*Client{
		{ControlServiceClient: watcherOf41{target: "--adb com.example.app"}, PID: 1},
		{ControlServiceClient: watcherOf41{target: "41"}, PID: 2},
	}
	if found, err := findWatcher(t.Context(), clients, []int{41}); found != clients[1] {
		t.Errorf("got %v and %v, want the recorder of this machine's pid 41", found, err)
	}
}
