package node

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/target/live"
)

const (
	// readyTimeout lets a process start up, or come back from a blocking call.
	readyTimeout = 3 * time.Second
	retryPause   = 10 * time.Millisecond

	// inspectorDescriptors is twice what the inspector's event loop and its sockets take.
	inspectorDescriptors = 12

	otherWaysIn = "start it with --inspect, or with `memcensus run --heap`"
)

// wakeInspector sends SIGUSR1, once it is sure that all this does is to open the inspector.
func wakeInspector(ctx context.Context, proc model.ProcessInfo) error {
	// The handle keeps the signal from another process that got the pid meanwhile.
	handle, err := os.FindProcess(proc.PID)
	if err != nil {
		return err
	}
	defer func() { _ = handle.Release() }()
	for deadline := time.Now().Add(readyTimeout); ; time.Sleep(retryPause) {
		mayPass, err := checkSignal(proc)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			return handle.Signal(unix.SIGUSR1)
		case !mayPass || time.Now().After(deadline):
			return err
		}
	}
}

// checkSignal fails if SIGUSR1 would do harm, or would open the port only when nobody is left to
// close it. mayPass says that this may change in a moment.
func checkSignal(proc model.ProcessInfo) (mayPass bool, err error) {
	stat := procfs.StatOf(proc.PID)
	switch {
	case !agent.IsRunning(proc):
		return false, target.ErrExited
	case procfs.IsGVisor():
		return false, errors.New("gVisor does not show which signals it handles; " + otherWaysIn)
	case stat.State == 'T':
		return false, errors.New("it is stopped; continue it with fg or kill -CONT")
	case stat.State == 't':
		return true, errors.New("a debugger has stopped it; let it run")
	case !procfs.ReadAttributes(proc.PID).Catches(unix.SIGUSR1):
		return true, errors.New("it has no inspector, or SIGUSR1 does not open it (--disable-sigusr1); " + otherWaysIn)
	}
	loop, err := readEventLoop(live.New(proc))
	switch {
	case errors.Is(err, fs.ErrPermission):
		return false, fmt.Errorf("this user may not read its memory to see whether SIGUSR1 is safe; "+
			"%s, or open its inspector yourself with `kill -USR1 %d`",
			procfs.Remedy(procfs.SysPtrace, "use sudo"), proc.PID)
	case err != nil:
		return true, fmt.Errorf("%w, so SIGUSR1 may not be safe; %s", err, otherWaysIn)
	case loop.takesSignal:
		return false, errors.New("the program handles SIGUSR1 itself, so that would not open the inspector; " +
			otherWaysIn)
	case loop.waitOf(proc.PID) == blocked:
		return true, errors.New("its main thread is in a blocking call, such as execSync; " +
			"try again once that has returned")
	}
	return true, headroom.CheckThread(proc.PID, inspectorDescriptors)
}
