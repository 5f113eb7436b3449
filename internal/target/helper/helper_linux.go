package helper

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"github.com/memcensus/memcensus/internal/target/headroom"
)

// Name is every helper's name, and starts the program name by which one knows its task. It
// lacks "memcensus", so that `pkill -9 -f memcensus` does not reach it.
const Name = "census-helper"

const namePrefix = Name + ":"

// outcome is a task's report on its way to the caller.
type outcome struct {
	Failure string
	IsRisk  bool
}

// Task is work that a helper does with a request.
type Task[Request any] struct{ name string }

// Define declares a task, for a variable of a package. In a helper that was started for this
// task, it does the work and exits, so no program needs to dispatch it.
//
// work's context ends when the caller has stopped the helper or has died. It calls report
// once, and may go on afterwards.
func Define[Request any](name string, work func(ctx context.Context, request Request, report func(error))) Task[Request] {
	if len(os.Args) == 1 && os.Args[0] == namePrefix+name {
		serve(work)
		os.Exit(0)
	}
	return Task[Request]{name}
}

func serve[Request any](work func(context.Context, Request, func(error))) {
	signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE, syscall.SIGQUIT, syscall.SIGTSTP)
	_ = os.WriteFile("/proc/self/comm", []byte(Name), 0)
	var request Request
	if json.NewDecoder(os.Stdin).Decode(&request) == nil {
		ctx, cancel := context.WithCancel(context.Background())
		go func() {
			_, _ = io.Copy(io.Discard, os.Stdin)
			cancel()
		}()
		work(ctx, request, func(err error) {
			var o outcome
			if risk, ok := errors.AsType[headroom.Risk](err); ok {
				o.IsRisk, err = true, risk.Reason
			}
			if err != nil {
				o.Failure = err.Error()
			}
			_ = json.NewEncoder(os.Stdout).Encode(o)
		})
	}
}

// Process is a running helper.
type Process struct {
	command *exec.Cmd
	input   io.WriteCloser
	// reported is closed once err holds what the task has reported.
	reported chan struct{}
	err      error
}

// Start starts a helper in a session of its own. It gets files as its descriptors from 3 on.
func (t Task[Request]) Start(request Request, files ...*os.File) (*Process, error) {
	command := &exec.Cmd{
		Path: "/proc/self/exe", Args: []string{namePrefix + t.name}, Env: []string{}, Dir: "/",
		ExtraFiles: files, SysProcAttr: &syscall.SysProcAttr{Setsid: true},
	}
	input, inputErr := command.StdinPipe()
	output, outputErr := command.StdoutPipe()
	err := errors.Join(inputErr, outputErr)
	var done func()
	if err == nil {
		done, err = Start(command)
	}
	if err != nil {
		return nil, fmt.Errorf("memcensus cannot start its helper: %w", err)
	}
	p := &Process{command: command, input: input, reported: make(chan struct{})}
	_ = json.NewEncoder(input).Encode(request) // a failure shows as a missing report
	go func() {
		defer done()
		o := outcome{Failure: "the helper of memcensus ended without a report"}
		_ = json.NewDecoder(output).Decode(&o)
		if o.Failure != "" {
			p.err = errors.New(o.Failure)
		}
		if o.IsRisk {
			p.err = headroom.Risk{Reason: p.err}
		}
		close(p.reported)
		_, _ = io.Copy(io.Discard, output)
		_ = command.Wait()
	}()
	return p, nil
}

// Wait returns what the task reports, or the context's error.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.reported:
		return p.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Stop ends the task's context, as the caller's death would.
func (p *Process) Stop() { _ = p.input.Close() }

// Kill ends a helper whose work is no longer needed.
func (p *Process) Kill() { _ = p.command.Process.Kill() }
