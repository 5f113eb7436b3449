package node

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	script "github.com/memcensus/memcensus/agents/node"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/target/headroom"
	"github.com/memcensus/memcensus/internal/target/helper"
)

const (
	taskSnapshot = "snapshot"
	taskGC       = "gc"
	// taskCheck only checks the heap against V8's limit, as the others do first.
	taskCheck = "check"

	maxFailureBytes = 1 << 16
)

var errCutOff = errors.New("it hung up before the end")

// jobRequest is what the helper of a job is given.
type jobRequest struct {
	Proc model.ProcessInfo
	Job  job
	// HasAgent says that the recorder hands the job on. Otherwise the inspector does.
	HasAgent bool
}

// The descriptors of that helper.
const (
	relayFD  = 3 // takes the job for the agent, once that has its socket
	outputFD = 4
)

// jobTask runs in a helper, because the main thread waits for whoever reads its output.
var jobTask = helper.Define("node-job", serveJob)

// callInto returns an expression that loads a module, and calls a function that it exports.
func callInto(module, function, argument string) string {
	text, _ := json.Marshal(module)
	return fmt.Sprintf(`(loaded => {
		require("vm").compileFunction(%s, ["require", "exports", "__filename"], {filename: %q})(require, loaded, "");
		loaded.%s(%s);
	})({})`, text, agentPrefix+"agent", function, argument)
}

// run returns once a job has ended. Without an agent it goes through the inspector, which
// also reaches a busy event loop. output may be nil for a job that has none.
func (j job) run(ctx context.Context, proc model.ProcessInfo, s *session, output *os.File) error {
	if s == nil {
		release, err := lockInspector(ctx, proc)
		if err != nil {
			return err
		}
		defer release()
	}
	relay, relayEnd, err := os.Pipe()
	if err != nil {
		return err
	}
	defer func() { _ = relay.Close() }()
	process, err := jobTask.Start(jobRequest{identityOf(proc), j, s != nil}, relayEnd, output)
	_ = relayEnd.Close()
	if err != nil {
		return err
	}
	defer process.Stop()
	if s != nil && json.NewDecoder(relay).Decode(&j) == nil {
		if err := s.ask(ctx, request{Op: opJob, Job: &j}); err != nil {
			return err
		}
		process.Stop()
	}
	return process.Wait(ctx)
}

// serveJob runs in the helper. It sends the job on its way, and takes the output from the process.
func serveJob(ctx context.Context, r jobRequest, report func(error)) {
	j, calls := r.Job, make(chan io.Reader, 1)
	j.Token = rand.Text()
	socket, stop, err := agent.ListenBeside(r.Proc.PID, handshake(j.Token, func(_ *agent.Conn, first hello) {
		calls <- first.rest
	}))
	j.Socket = socket
	if err != nil {
		report(err)
		return
	}
	// This may come before the job has begun, or only after its end.
	dispatched := make(chan error, 1)
	var inspecting sync.WaitGroup
	defer inspecting.Wait()
	argument, _ := json.Marshal(j)
	if r.HasAgent {
		_, _ = os.NewFile(relayFD, "relay").Write(argument)
		context.AfterFunc(ctx, func() { dispatched <- nil })
	} else {
		i := inspection{Proc: r.Proc, CloseFirst: true, Expression: callInto(script.Job, "run", string(argument))}
		inspecting.Go(func() { runInspection(ctx, i, func(err error) { dispatched <- err }) })
	}
	for overdue := (<-chan time.Time)(nil); ; {
		select {
		case call := <-calls:
			stop()
			err = readJob(call, os.NewFile(outputFD, "the heap dump"))
			if overdue == nil {
				err = cmp.Or(err, <-dispatched)
			}
		case err = <-dispatched:
			if err == nil {
				overdue = time.After(portTimeout)
				continue
			}
		case <-overdue:
			err = fmt.Errorf("it could not reach memcensus at %s", socket)
		}
		stop()
		report(err)
		return
	}
}

// readJob copies what precedes a zero byte, and returns the failure that follows it. It reads
// on when it cannot write, so that the process gets no SIGPIPE.
func readJob(from io.Reader, output *os.File) error {
	const pieceBytes = 256 << 10
	input := bufio.NewReaderSize(from, pieceBytes)
	var writeErr error
	for ended := false; !ended; {
		piece, err := input.ReadSlice(0)
		if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
			return errCutOff
		}
		piece, ended = bytes.CutSuffix(piece, []byte{0})
		if writeErr == nil && len(piece) > 0 {
			_, writeErr = output.Write(piece)
			if writeErr != nil {
				_ = output.Truncate(0) // the program may need the room
			}
		}
	}
	var failure struct {
		Error  string
		IsRisk bool
	}
	switch {
	case json.NewDecoder(io.LimitReader(input, maxFailureBytes)).Decode(&failure) != nil:
		return errCutOff
	case writeErr != nil:
		return fmt.Errorf("%w; free some space, or give -o another path", writeErr)
	case failure.IsRisk:
		return headroom.Risk{Reason: errors.New(clip(failure.Error))}
	case failure.Error != "":
		return errors.New(clip(failure.Error))
	}
	return nil
}
