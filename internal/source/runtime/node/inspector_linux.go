package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/target/helper"
	"github.com/memcensus/memcensus/internal/target/inject"
	"github.com/memcensus/memcensus/internal/target/live"
)

const (
	// portTimeout is how long a process may take to open its port, or to close it.
	portTimeout = 10 * time.Second
	// portPause is short, because the port is open to all while we have not seen it.
	portPause = time.Millisecond
	// latePause and lateTimeout govern the wait for a port that did not open in time.
	latePause   = 50 * time.Millisecond
	lateTimeout = 24 * time.Hour
)

// inspection is an expression to run in a process. It may use require.
type inspection struct {
	Proc       model.ProcessInfo
	Expression string
	// CloseFirst closes a port that we opened before the expression runs. Its errors are then lost.
	CloseFirst bool
}

// inspectorTask runs in a helper. Anyone on the machine can run code through an open port, and
// Node does not exit while a connection is open, so neither may depend on the recorder's fate.
var inspectorTask = helper.Define("node-inspector", runInspection)

// inspectorLock is held while we use an inspector, since most Nodes want the same port.
var inspectorLock = make(chan struct{}, 1)

// inspectorSyscalls are made for the inspector and our agent, and may be new to the program.
var inspectorSyscalls = strings.Fields(`clone clone3 socket setsockopt getsockopt bind listen getsockname accept4
	connect shutdown pipe2 eventfd2 epoll_create1 prlimit64 openat`)

// lockInspector waits until no other inspector is in use. It fails if
// opening the inspector could trip a seccomp filter.
func lockInspector(ctx context.Context, proc model.ProcessInfo) (release func(), err error) {
	ports, _ := devtools.Ports(proc.PID)
	if _, isOpen := readInspectorFlags(proc.PID).among(ports); !isOpen {
		if err := inject.CheckSeccomp(ctx, proc, inspectorSyscalls); err != nil {
			return nil, err
		}
	}
	select {
	case inspectorLock <- struct{}{}:
		return func() { <-inspectorLock }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// identityOf returns what a helper needs to know a process by.
func identityOf(proc model.ProcessInfo) model.ProcessInfo {
	proc.Args, proc.Labels = nil, nil
	return proc
}

// inspect runs an expression through a process's inspector, even while its event loop is busy.
func inspect(ctx context.Context, i inspection) error {
	release, err := lockInspector(ctx, i.Proc)
	if err != nil {
		return err
	}
	defer release()
	i.Proc = identityOf(i.Proc)
	process, err := inspectorTask.Start(i)
	if err != nil {
		return err
	}
	defer process.Stop()
	err = process.Wait(ctx)
	if err != nil && !agent.IsRunning(i.Proc) {
		return target.ErrExited
	}
	return err
}

// runInspection runs in the helper. It opens the inspector if need be, and then closes it again.
func runInspection(ctx context.Context, i inspection, report func(error)) {
	before, err := devtools.Ports(i.Proc.PID)
	if err != nil {
		report(fmt.Errorf("its sockets cannot be read (%w); %s", err,
			procfs.Remedy(procfs.SysPtrace, "run as its user, or with sudo")))
		return
	}
	flags := readInspectorFlags(i.Proc.PID)
	if port, ok := flags.among(before); ok {
		if conn, err := connect(ctx, port); err == nil {
			defer conn.Close()
			awaitBootstrap(ctx, conn)
			report(evaluate(ctx, conn, i.Expression))
			return
		}
	}
	err = flags.checkReachable(i.Proc.PID)
	if err == nil {
		err = wakeInspector(ctx, i.Proc)
	}
	if err != nil {
		report(err)
		return
	}
	// From here on, nothing must keep us from closing it.
	lasting := context.WithoutCancel(ctx)
	watch := portWatch{i.Proc, before}
	port, conn, err := watch.await(lasting, portTimeout, portPause)
	if errors.Is(err, errNoPort) {
		report(fmt.Errorf("%w. Port %d may be taken (--inspect-port=0 avoids that), "+
			"or native code may hold the main thread", err, flags.port))
		report, i.Expression = func(error) {}, ""
		port, conn, err = watch.awaitLate(lasting)
	}
	if err != nil {
		report(err)
		return
	}
	defer conn.Close()
	awaitBootstrap(lasting, conn)
	if ctx.Err() != nil {
		i.Expression = "" // nobody wants it any more
	}
	if !i.CloseFirst {
		err, i.Expression = evaluate(ctx, conn, i.Expression), ""
	}
	report(errors.Join(err, closeInspector(lasting, i.Proc.PID, port, conn, i.Expression)))
}

// awaitBootstrap waits for a Node that is starting. V8 makes a session's console functions
// once, so a session that asks for them too early never gets require. Node sets argv0 later.
func awaitBootstrap(ctx context.Context, conn *devtools.Conn) {
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
	for _, params := range []devtools.Params{
		{"expression": `typeof process == "object" && "argv0" in process`, "silent": true},
		{"expression": `typeof require == "function"`, "silent": true, "includeCommandLineAPI": true},
	} {
		for ; ; time.Sleep(retryPause) {
			var answer struct{ Result struct{ Value bool } }
			if conn.Call(ctx, "Runtime.evaluate", params, &answer) != nil || answer.Result.Value {
				break // a failure shows in the next call
			}
		}
	}
}

func connect(ctx context.Context, port devtools.Port) (*devtools.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
	return port.Connect(ctx)
}

func hasPort(ports []devtools.Port, wanted devtools.Port) bool {
	return slices.ContainsFunc(ports, func(p devtools.Port) bool { return p.Address == wanted.Address })
}

var errNoPort = errors.New("no inspector port appeared after SIGUSR1")

// portWatch looks for the port that the signal opens.
type portWatch struct {
	proc   model.ProcessInfo
	others []devtools.Port // the program's own
}

func (w *portWatch) await(ctx context.Context, timeout, pause time.Duration) (devtools.Port, *devtools.Conn, error) {
	for deadline := time.Now().Add(timeout); time.Now().Before(deadline); time.Sleep(pause) {
		if !agent.IsRunning(w.proc) {
			return devtools.Port{}, nil, target.ErrExited
		}
		ports, _ := devtools.Ports(w.proc.PID)
		for _, port := range ports {
			if hasPort(w.others, port) {
				continue
			}
			if conn, err := connect(ctx, port); err == nil {
				return port, conn, nil
			}
			w.others = append(w.others, port)
		}
	}
	return devtools.Port{}, nil, errNoPort
}

// awaitLate waits for as long as native code may hold the main thread.
func (w *portWatch) awaitLate(ctx context.Context) (port devtools.Port, conn *devtools.Conn, err error) {
	for deadline := time.Now().Add(lateTimeout); ; {
		loop, loopErr := readEventLoop(live.New(w.proc))
		wasIdle := loopErr == nil && loop.waitOf(w.proc.PID) == idle
		port, conn, err = w.await(ctx, time.Second, latePause)
		if wasIdle || !errors.Is(err, errNoPort) || time.Now().After(deadline) {
			return port, conn, err
		}
	}
}

// closing closes the inspector now and after the next two polls. The signal opens it through an
// interrupt and also through the event loop, so a busy process would open it again at its next turn.
const closing = `(({ setImmediate }) => {
	setImmediate(() => (process._debugEnd(), setImmediate(() => process._debugEnd())));
	process._debugEnd();
})(require("timers"))`

// closeInspector closes the port and then runs an expression. It gets no answer, since the
// connection ends first.
func closeInspector(ctx context.Context, pid int, port devtools.Port, conn *devtools.Conn, then string) error {
	ctx, cancel := context.WithTimeout(ctx, portTimeout)
	defer cancel()
	select {
	case <-conn.Done():
		again, err := connect(ctx, port)
		if err != nil {
			break
		}
		defer again.Close()
		conn = again
	default:
	}
	_ = evaluate(ctx, conn, closing+";"+then)
	for ; ; time.Sleep(retryPause) {
		if ports, _ := devtools.Ports(pid); !hasPort(ports, port) {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("its inspector is still open on %s, and closes once its main thread responds",
				port.Address)
		}
	}
}

// evaluate runs an expression, which may use require, even while the event loop is busy.
func evaluate(ctx context.Context, conn *devtools.Conn, expression string) error {
	var answer struct {
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	params := devtools.Params{"expression": expression, "includeCommandLineAPI": true, "silent": true}
	err := conn.Call(ctx, "Runtime.evaluate", params, &answer)
	if err == nil && answer.ExceptionDetails != nil {
		first, _, _ := strings.Cut(answer.ExceptionDetails.Exception.Description, "\n")
		return errors.New(clip(strings.TrimPrefix(first, "Error: ")))
	}
	return err
}
