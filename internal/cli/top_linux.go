package cli

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
)

func topCommand() *cobra.Command {
	config := defaultConfig()
	config.Recorder.Detail, config.Recorder.PollInterval = model.Light, 500*time.Millisecond
	command := &cobra.Command{
		Use:     "top [TARGET]",
		GroupID: groupMeasure,
		Short:   "Watch programs by their true footprint",
		Long: `Show programs by their footprint, live. Enter opens a program's processes, and then
a process's ledger. Without TARGET it watches the whole machine.

` + targetHelp + adbHelp,
		Example: `  memcensus top
  memcensus top --name postgres --interval 5s`,
		RunE: func(command *cobra.Command, _ []string) error {
			target := config.Target.String()
			if config.Target.App != "" {
				target = "--adb " + config.Target.App
			}
			if !console.IsTerminal(os.Stdout) || !console.IsTerminal(os.Stdin) {
				return console.Usagef("top needs a terminal; for a script, use `memcensus snap %s --table processes`",
					target)
			}
			return measure.Top(command.Context(), config)
		},
	}
	target := &config.Target.Selection
	addTarget(command, target)
	takeTarget := command.Args
	command.Args = func(command *cobra.Command, args []string) error {
		target.All = target.All || len(args) == 0 && !target.Open()
		return takeTarget(command, args)
	}
	addTimeFlag(command, &config.Recorder.DumpInterval, "interval", "time between updates")
	addADBFlags(command, &config.Target, "interval")
	return command
}
