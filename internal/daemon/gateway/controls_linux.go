package gateway

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/api"
	"github.com/memcensus/memcensus/internal/daemon/programs"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/web"
	"github.com/memcensus/memcensus/internal/recorder"
	"github.com/memcensus/memcensus/internal/units"
)

// programControls are a viewer's buttons. They touch no process of another program.
type programControls struct {
	host    *api.Host
	program string
}

var errNotRunning = errors.New("the program is not running")

func (c programControls) now() (programs.Program, error) {
	all := c.host.Watcher.Status().Programs
	if i := slices.IndexFunc(all, func(p programs.Program) bool { return p.Name == c.program && len(p.PIDs) > 0 }); i >= 0 {
		return all[i], nil
	}
	return programs.Program{}, errNotRunning
}

func (c programControls) Dump(ctx context.Context, minimize bool) (string, error) {
	before, err := c.now()
	if err != nil {
		return "", err
	}
	if minimize {
		// Most processes have no way to collect, and the dump shows the effect.
		_, _, err = c.host.Recorder.Minimize(ctx, before.PIDs...)
	} else {
		_, err = c.host.Recorder.Dump(recorder.Request{Detail: model.Detailed})
	}
	if err != nil {
		return "", err
	}
	after, err := c.now()
	if minimize {
		return fmt.Sprintf("Minimized from %s to %s.", units.Bytes(before.Footprint.OrZero()), units.Bytes(after.Footprint.OrZero())), err
	}
	return fmt.Sprintf("Took a dump: %s.", units.Bytes(after.Footprint.OrZero())), err
}

func (c programControls) Track(_ context.Context, on bool) (string, error) {
	program, err := c.now()
	for _, pid := range program.PIDs {
		var result recorder.TrackResult
		result, err = c.host.Recorder.Track(recorder.TrackRequest{PID: pid, On: on})
		if result.Status == recorder.TrackFailed {
			return "", errors.New("cannot track: " + result.Reason)
		}
	}
	return map[bool]string{true: "Tracking is running.", false: "Tracking is stopped."}[on], err
}

// selected returns the process of the program that a button means.
func (c programControls) selected(pid int) (int, error) {
	program, err := c.now()
	switch {
	case err != nil:
		return 0, err
	case pid == 0 && len(program.PIDs) == 1:
		return program.PIDs[0], nil
	case !slices.Contains(program.PIDs, pid):
		return 0, errors.New("select a running process in the table first")
	}
	return pid, nil
}

func (c programControls) WarnOfHeapDump(ctx context.Context, pid int) string {
	pid, err := c.selected(pid)
	if err != nil {
		return ""
	}
	return web.RecorderControls(c.host.Recorder, c.host.Archive.MakeHeapDumpDir()).WarnOfHeapDump(ctx, pid)
}

func (c programControls) DumpHeap(ctx context.Context, pid int) (string, error) {
	pid, err := c.selected(pid)
	if err != nil {
		return "", err
	}
	return web.RecorderControls(c.host.Recorder, c.host.Archive.MakeHeapDumpDir()).DumpHeap(ctx, pid)
}
