package cli

import (
	"cmp"
	"errors"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/budget"
	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/supervise"
)

// budgetCodes has the exit code of a command that succeeded, by the outcome of its budgets.
var budgetCodes = [...]int{budget.Holds: 0, budget.Undecided: codeRunFailed, budget.Broken: codeBroken}

func runCommand(run func(measure.RunConfig) (measure.RunResult, error)) *cobra.Command {
	config := measure.RunConfig{Config: defaultConfig()}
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
		RunE: func(_ *cobra.Command, args []string) error {
			if budgets := &config.Budgets; !budgets.Any() && budgets.Markdown+budgets.JUnit != "" {
				return console.Usagef("there is no budget to report on; add --max-peak SIZE, for example")
			} else if config.Output.Path == "-" {
				return console.Usagef("standard output belongs to the command; give -o a file")
			}
			config.Command.Args = args
			result, err := run(config)
			if failed, ok := errors.AsType[*supervise.StartError](err); ok {
				return exitError{failed.Code, err}
			} else if err != nil {
				return err
			}
			return exitError{code: cmp.Or(result.Code, budgetCodes[result.Outcome])}
		},
	}
	flags := command.Flags()
	flags.SetInterspersed(false)
	addOutputFlags(command, &config.Output, "write the recording to `FILE` (default: a new file here, named after CMD)")
	flags.BoolVar(&config.Command.WaitAll, "wait-all", false, "record until the last descendant ends, as for a daemon")
	flags.BoolVar(&config.Command.Trace, "every-process", false,
		"catch even the shortest process by tracing; no debugger can then attach")
	addRunViewerFlags(command, &config.Config)
	end := flagsUnder("Heap profiles", command)
	addProfilerFlags(command, &config.Recorder.Options.Heap)
	end()
	end = flagsUnder("Budgets", command)
	addBudgetFlags(command, &config.Budgets)
	end()
	addScheduleFlags(command, &config.Config)
	addProviderFlags(command, &config.Config)
	return command
}

// addRunViewerFlags adds --view and its settings.
func addRunViewerFlags(command *cobra.Command, config *measure.Config) {
	defer flagsUnder("Viewer", command)()
	var viewer report.Viewer
	on := command.Flags().Bool("view", false, "follow in the browser, and keep the viewer up until Ctrl-C")
	addViewerFlags(command, &viewer)
	addCheck(command, func() error {
		if *on {
			config.Viewer = &viewer
		} else if viewer.Port != 0 || viewer.NoOpen || viewer.Strings {
			return errors.New("--port, --no-open and --strings are settings of the viewer; add --view")
		}
		return nil
	})
}
