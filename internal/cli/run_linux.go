package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/supervise"
)

type runFlags struct {
	*measureFlags
	heap    heapProfilerFlags
	budgets budgetFlags
	view    runViewFlags
	command supervise.Command
}

func runCommand() *cobra.Command {
	flags := runFlags{measureFlags: newMeasureFlags()}
	command := &cobra.Command{
		Use:                   "run [flags] -- CMD [ARG...]",
		DisableFlagsInUseLine: true,
		GroupID:               groupMeasure,
		Short:                 "Run a command and record it with all its descendants",
		Long: `Run a command, record its memory and that of its descendants, and print the
answer on standard error.

The command keeps its streams, terminal, signals and exit status. If memcensus
itself fails it exits with 125, or with 126 or 127 if the command cannot be run
or found. If the command succeeds but breaks a budget, it exits with 3.`,
		Example: `  memcensus run -- make -j8
  memcensus run -o tests.census --every-process -- go test ./...
  memcensus run --max-peak 2G -- make test
  memcensus run --wait-all -- nginx
  memcensus run --heap -- python3 job.py`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return errors.New("give a command to run, as in `memcensus run -- make`")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.heap.apply(command, &flags.config); err != nil {
				return err
			}
			if err := flags.view.apply(flags.measureFlags); err != nil {
				return err
			}
			err := flags.budgets.with(func() error { return flags.run(args) })
			if failed, ok := errors.AsType[*supervise.StartError](err); ok {
				return exitError{failed.Code, err}
			}
			return err
		},
	}
	command.Flags().SetInterspersed(false)
	flags.output.register(command, "write the recording to `FILE` (default: a new file here, named after CMD)")
	command.Flags().BoolVar(&flags.command.WaitAll, "wait-all", false, "record until the last descendant ends, as for a daemon")
	command.Flags().BoolVar(&flags.command.Trace, "every-process", false, "catch even the shortest process by tracing; no debugger can then attach")
	flagsUnder("Viewer", command, flags.view.register)
	flagsUnder("Heap profiles", command, flags.heap.register)
	flagsUnder("Budgets", command, flags.budgets.register)
	flags.registerSchedule(command)
	flags.registerProviders(command)
	return command
}

func (f *runFlags) run(args []string) (err error) {
	if f.output.path == "-" {
		return usageError("standard output belongs to the command; give -o a file")
	}
	f.command.Path, err = supervise.Resolve(args[0])
	if err != nil {
		return err
	}
	f.target.Launched = true
	if slices.ContainsFunc(f.budgets.check.Parts, func(p budget.Part) bool { return p.Path.Text != "" }) {
		f.config.DetailPeriod = 0
	}
	f.config.Options.Command, f.config.Info.EveryProcess = args, f.command.Trace
	if f.budgets.check.MayForceCollections() {
		f.prepareToCollect()
	}
	recording, err := f.beginFile(filepath.Base(args[0]))
	if err != nil {
		return err
	}
	stopServing := recording.serve()
	prepared := source.Command{Args: args, Env: os.Environ()}
	var process *supervise.Process
	if err = recording.Prepare(&prepared); err == nil {
		f.command.Args, f.command.Env, f.command.Files = prepared.Args, prepared.Env, prepared.Files
		process, err = supervise.Start(f.command, recording)
	}
	if err != nil {
		stopServing()
		recording.discard()
		return err
	}

	recording.fail(recording.file.keep())
	ctx, stop := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() { recording.run(ctx) })
	if f.budgets.check.MayForceCollections() {
		polling.Go(func() { recording.ForceCollections(ctx) })
	}
	outcome := process.Wait()
	stop()
	polling.Wait()
	recording.finish(model.End{ExitCode: model.Known(int64(outcome.Code())), LargestRSS: outcome.LargestRSS})
	stopServing()
	if !f.quiet && recording.failure == nil {
		if isTerminal(os.Stderr) {
			fmt.Fprintln(os.Stderr) // sets the answer apart from the command's output, or from "^C"
		}
		// The command's status stands, whatever becomes of our report.
		if err := recording.printAnswer(os.Stderr); err != nil {
			complain(err)
		}
	}

	ownCode := codeRunFailed
	if recording.failure == nil {
		ownCode = f.judge(recording)
	}

	f.view.linger(outcome)
	outcome.Reraise()
	return exitError{code: cmp.Or(outcome.Code(), ownCode)}
}

func (f *runFlags) prepareToCollect() {
	// Go's first such call forks a probe, which a poll would later take for the command's.
	if self, err := os.FindProcess(os.Getpid()); err == nil {
		_ = self.Release()
	}
	f.config.Options.ForceCollections = true
}

// judge holds the recording to the budgets, if there are any, and returns the exit code for that.
func (f *runFlags) judge(file *fileRecording) int {
	if !f.budgets.any() {
		return 0
	}
	outcome := budget.Undecided
	recording, err := file.readBack()
	if err == nil {
		outcome, err = f.budgets.judge(recording, os.Stderr, func(w io.Writer, report *budget.Verdict, evidence *diff.Overview) error {
			if f.quiet && report.Outcome() == budget.Holds {
				return nil
			} else if !f.quiet {
				fmt.Fprintln(w)
			}
			return text.WriteVerdict(w, report, evidence, styleFor(os.Stderr))
		})
	}
	if err != nil {
		complain(err)
		outcome = max(outcome, budget.Undecided)
	}
	return [...]int{budget.Holds: 0, budget.Undecided: codeRunFailed, budget.Broken: codeBroken}[outcome]
}
