package measure

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/supervise"
)

// RunConfig says what Run starts, and how that is recorded and judged.
type RunConfig struct {
	Config
	// Command needs only its Args and its switches.
	Command supervise.Command
	Budgets report.Budgets
}

// RunResult is how a command has ended.
type RunResult struct {
	// Code is the command's exit status.
	Code int
	// Outcome is that of the budgets. It is Undecided too if the recording could not be written.
	Outcome budget.Outcome
}

// Run starts a command, records it with its descendants, and prints the answer. An error means that the
// command has not started. If a signal ends the command, that signal ends this process too.
func Run(config RunConfig) (result RunResult, err error) {
	err = config.Budgets.With(func() (err error) {
		result, err = config.run()
		return err
	})
	return result, err
}

func (c *RunConfig) run() (result RunResult, err error) {
	c.Command.Path, err = supervise.Resolve(c.Command.Args[0])
	if err != nil {
		return result, err
	}
	c.configureRecorder()
	recording, err := c.beginFile(filepath.Base(c.Command.Args[0]))
	if err != nil {
		return result, err
	}
	stopServing := recording.serveControl()
	process, err := c.start(recording)
	if err != nil {
		stopServing()
		recording.discard()
		return result, err
	}

	recording.fail(recording.file.Keep())
	tasks := []func(context.Context){func(ctx context.Context) { recording.Run(ctx, recording.fail) }}
	if c.Recorder.Options.ForceCollections {
		tasks = append(tasks, recording.ForceCollections)
	}
	stop := InBackground(context.Background(), tasks...)
	outcome := process.Wait()
	stop()
	recording.finish(model.End{ExitCode: model.Known(int64(outcome.Code())), LargestRSS: outcome.LargestRSS})
	stopServing()

	result = RunResult{outcome.Code(), budget.Undecided}
	// These two signals mean that the whole job was told to go.
	ending := outcome.Status.Signal()
	mayLinger := ending != syscall.SIGTERM && ending != syscall.SIGHUP
	if !mayLinger {
		recording.symbolsDue = time.Now()
	}
	if recording.failure == nil {
		result.Outcome = c.report(recording)
	}
	if c.Viewer != nil && mayLinger {
		console.AwaitInterrupt(context.Background(), viewerStays)
	}
	recording.symbols.Close()
	outcome.Reraise()
	return result, nil
}

// configureRecorder adds what follows from the command and the budgets.
func (c *RunConfig) configureRecorder() {
	c.Target.Launched = true
	c.Recorder.Options.Command, c.Recorder.Info.EveryProcess = c.Command.Args, c.Command.Trace
	if slices.ContainsFunc(c.Budgets.Check.Parts, func(p budget.Part) bool { return p.Path.Text != "" }) {
		c.Recorder.DetailPeriod = 0
	}
	if c.Budgets.Check.MayForceCollections() {
		c.Recorder.Options.ForceCollections = true
		// Go's first such call forks a probe, which a poll would later take for the command's.
		if self, err := os.FindProcess(os.Getpid()); err == nil {
			_ = self.Release()
		}
	}
}

// start starts the command with what the sources need in it.
func (c *RunConfig) start(recording *fileRecording) (*supervise.Process, error) {
	prepared := source.Command{Args: c.Command.Args, Env: os.Environ()}
	if err := recording.Prepare(&prepared); err != nil {
		return nil, err
	}
	c.Command.Args, c.Command.Env, c.Command.Files = prepared.Args, prepared.Env, prepared.Files
	process, err := supervise.Start(c.Command, recording)
	if err == nil && !process.AdoptsOrphans() && !c.Quiet {
		console.Notef("orphans cannot be adopted here, so a daemon that detaches within one poll is missed")
	}
	return process, err
}

// report prints the answer, and holds the recording to the budgets if there are any. It prints its own
// errors, since the command's status stands whatever becomes of them.
func (c *RunConfig) report(file *fileRecording) budget.Outcome {
	if !c.Quiet {
		if console.IsTerminal(os.Stderr) {
			fmt.Fprintln(os.Stderr) // sets the answer apart from the command's output, or from "^C"
		}
		if err := file.printAnswer(); err != nil {
			console.Notef("%v", err)
		}
	}
	if !c.Budgets.Any() {
		return budget.Holds
	}
	outcome := budget.Undecided
	recording, err := file.named()
	if err == nil {
		outcome, err = c.Budgets.Judge(recording, c.printVerdict)
	}
	if err != nil {
		console.Notef("%v", err)
		outcome = max(outcome, budget.Undecided)
	}
	return outcome
}

func (c *RunConfig) printVerdict(verdict *budget.Verdict, evidence *diff.Overview) error {
	if c.Quiet && verdict.Outcome() == budget.Holds {
		return nil
	} else if !c.Quiet {
		fmt.Fprintln(os.Stderr)
	}
	return text.WriteVerdict(os.Stderr, verdict, evidence, console.StyleFor(os.Stderr))
}
