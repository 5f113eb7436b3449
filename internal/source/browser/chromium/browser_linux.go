package chromium

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/pace"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

const (
	// probeTimeout is how long a port may take to show that it is the browser's. An
	// Electron application may have others.
	probeTimeout = 5 * time.Second
	// abandonAfter is how long a late dump is followed, so that its trace is ended.
	abandonAfter = 5 * time.Minute
)

var (
	errNoPort = errors.New("the browser has no debugging port open, so only the kernel's counters are shown; " +
		"start it with --remote-debugging-port=0")
	errBusy = errors.New("the browser is still busy with an earlier dump, for which it was too slow; " +
		"raise --browser-timeout")
	errLate = errors.New("the browser did not finish its dump in time; raise --browser-timeout")
)

// browser is the state of one running Chromium. Dumps never overlap, so only busy needs a guard.
type browser struct {
	proc model.ProcessInfo
	// depth is how many pid namespaces it lies below us.
	depth int
	conn  *devtools.Conn
	// unreachable says why there is no conn, and nextTry when to look again.
	unreachable error
	nextTry     time.Time
	// backoff says when a routine dump may next ask.
	backoff pace.Backoff
	// lasting has the problems of a dump that waited for a hung process. While there
	// are any, detailed dumps pause too.
	lasting map[model.ProcessID]source.Result
	// minimizedIn is the generation of the last request to minimize.
	minimizedIn uint64
	// hasAnswered is true once it has given a dump.
	hasAnswered bool
	busy        atomic.Bool
}

// mayRefuseDebugging reports whether this is Google Chrome on its default profile. Since 136 that
// ignores a port and a pipe alike, and looks merely slow.
func (b *browser) mayRefuseDebugging() bool {
	_, hasProfile := switchValue(b.proc, "--user-data-dir")
	_, isHeadless := switchValue(b.proc, "--headless") // which gets a temporary profile
	return b.proc.Name == "chrome" && !hasProfile && !isHeadless && !b.hasAnswered
}

func (b *browser) isConnected() bool {
	if b.conn == nil {
		return false
	}
	select {
	case <-b.conn.Done():
		return false
	default:
		return true
	}
}

// dial connects to the debugging port, which it looks for among those that the browser itself listens on.
func (b *browser) dial(ctx context.Context) (*devtools.Conn, error) {
	ports, err := devtools.Ports(b.proc.PID)
	if errors.Is(err, fs.ErrPermission) {
		return nil, errors.New("the browser belongs to another user, so its debugging port cannot be checked; " +
			procfs.Remedy(procfs.SysPtrace, "run memcensus as that user or as root"))
	}
	asked, _ := switchValue(b.proc, "--remote-debugging-port")
	if number, _ := strconv.Atoi(asked); number > 0 {
		ports = slices.DeleteFunc(ports, func(port devtools.Port) bool { return int(port.Address.Port()) != number })
		if len(ports) == 0 {
			return nil, fmt.Errorf("the browser does not listen on its debugging port %d, "+
				"which another program may have taken; start it with --remote-debugging-port=0", number)
		}
	}
	failure := errNoPort
	for _, name := range oneShotSwitches {
		if _, found := switchValue(b.proc, name); found {
			failure = fmt.Errorf("the browser refuses debugging when it runs with %s; leave that out", name)
		}
	}
	for _, port := range ports {
		conn, err := probe(ctx, port, asked != "")
		if err == nil {
			return conn, nil
		}
		if asked != "" {
			failure = fmt.Errorf("cannot talk to the browser at %s: %w", port.Address, err)
		}
	}
	return nil, failure
}

// probe connects to a port if that is a browser's, and not that of Node's inspector, which Electron
// has too.
func probe(ctx context.Context, port devtools.Port, isExpected bool) (*devtools.Conn, error) {
	if !isExpected {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, probeTimeout)
		defer cancel()
	}
	conn, err := port.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := conn.Call(ctx, "Browser.getVersion", nil, nil); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// dump returns the trace of one memory dump. It returns when ctx is done, but sees the trace to its
// end regardless: one left running would grow, and keep out the next.
func (b *browser) dump(ctx context.Context, detail model.Detail, collectGarbage bool) ([]byte, error) {
	if !b.busy.CompareAndSwap(false, true) {
		return nil, errBusy
	}
	var trace []byte
	var err error
	done, conn := make(chan struct{}), b.conn
	go func() {
		defer close(done)
		defer b.busy.Store(false)
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonAfter)
		defer cancel()
		trace, err = takeTrace(ctx, conn.Session, detail, collectGarbage)
	}()
	select {
	case <-done:
		return trace, err
	case <-ctx.Done():
		return nil, errLate
	}
}
