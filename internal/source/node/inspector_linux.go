package node

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/devtools"
)

// portPatience is how long a process may take to open its port, or to close it.
const portPatience = 10 * time.Second

// inspectorTurn is held while we use an inspector, since most Nodes want the same port.
var inspectorTurn = make(chan struct{}, 1)

// withInspector connects to a process's inspector. If that was closed, it is open
// only for the length of this call: anyone on the machine can run code through it.
func withInspector(ctx context.Context, proc model.Proc, use func(*devtools.Conn) error) error {
	select {
	case inspectorTurn <- struct{}{}:
		defer func() { <-inspectorTurn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	before, err := devtools.Ports(proc.PID)
	if err != nil {
		return fmt.Errorf("its sockets cannot be read (%w); run as its user, or with sudo", err)
	}
	flags := readInspectorFlags(proc.PID)
	if port, ok := flags.among(before); ok {
		if conn, err := connect(ctx, port); err == nil {
			defer conn.Close()
			awaitBootstrap(ctx, conn)
			return use(conn)
		}
	}
	if err := flags.checkReachable(proc.PID); err != nil {
		return err
	}
	if err := wakeInspector(ctx, proc); err != nil {
		return err
	}
	// From here on, an interruption must not keep us from closing it.
	lasting := context.WithoutCancel(ctx)
	port, conn, err := awaitInspector(lasting, proc, before, flags)
	if err != nil {
		return err
	}
	defer conn.Close()
	awaitBootstrap(lasting, conn)
	return errors.Join(use(conn), closeInspector(lasting, proc, port, conn))
}

// awaitBootstrap waits for a Node that is starting. V8 makes a session's console functions
// once, so a session that asks for them too early never gets require. Node sets argv0 later.
func awaitBootstrap(ctx context.Context, conn *devtools.Conn) {
	ctx, cancel := context.WithTimeout(ctx, portPatience)
	defer cancel()
	question := devtools.Params{"expression": `typeof process == "object" && "argv0" in process`, "silent": true}
	for ; ; time.Sleep(retryPause) {
		var answer struct{ Result struct{ Value bool } }
		if conn.Call(ctx, "Runtime.evaluate", question, &answer) != nil || answer.Result.Value {
			return // a failure shows in the next call
		}
	}
}

func connect(ctx context.Context, port devtools.Port) (*devtools.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, portPatience)
	defer cancel()
	return port.Connect(ctx)
}

func hasPort(ports []devtools.Port, wanted devtools.Port) bool {
	return slices.ContainsFunc(ports, func(p devtools.Port) bool { return p.Address == wanted.Address })
}

func awaitInspector(ctx context.Context, proc model.Proc, before []devtools.Port, flags inspectorFlags) (devtools.Port, *devtools.Conn, error) {
	for deadline := time.Now().Add(portPatience); time.Now().Before(deadline); time.Sleep(retryPause) {
		if _, running := statOf(proc); !running {
			return devtools.Port{}, nil, errGone
		}
		ports, _ := devtools.Ports(proc.PID)
		for _, port := range ports {
			if hasPort(before, port) {
				continue
			}
			if conn, err := connect(ctx, port); err == nil {
				return port, conn, nil
			}
			before = append(before, port) // the program's own, opened just now
		}
	}
	return devtools.Port{}, nil, fmt.Errorf("no inspector port appeared after SIGUSR1. Port %d may be taken (--inspect-port=0 avoids that), "+
		"or native code may hold the main thread; in that case the port opens later, and stays open", flags.port)
}

// closing closes the inspector twice. The signal opens it through an interrupt and
// also through the event loop, so a busy process would open it again at its next turn.
const closing = `(({ setImmediate }) => {
	setImmediate(() => setImmediate(() => process._debugEnd()));
	process._debugEnd();
})(require("timers"))`

// closeInspector gets no answer, since the connection ends first.
func closeInspector(ctx context.Context, proc model.Proc, port devtools.Port, conn *devtools.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, portPatience)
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
	_ = evaluate(ctx, conn, closing)
	for ; ; time.Sleep(retryPause) {
		if ports, _ := devtools.Ports(proc.PID); !hasPort(ports, port) {
			return nil
		}
		if ctx.Err() != nil {
			return fmt.Errorf("its inspector is still open on %s, and closes once its main thread responds", port.Address)
		}
	}
}

// evaluate runs an expression, which may use require, even while the event loop is busy.
func evaluate(ctx context.Context, conn *devtools.Conn, expression string) error {
	var answer struct {
		ExceptionDetails *struct{ Exception struct{ Description string } }
	}
	err := conn.Call(ctx, "Runtime.evaluate", devtools.Params{"expression": expression, "includeCommandLineAPI": true, "silent": true}, &answer)
	if err == nil && answer.ExceptionDetails != nil {
		first, _, _ := strings.Cut(answer.ExceptionDetails.Exception.Description, "\n")
		return errors.New(clip(strings.TrimPrefix(first, "Error: ")))
	}
	return err
}
