// Package cli is the command line. Each command turns its flags into a configuration, checks it, and makes
// one call into report, measure, daemon or api. Help, completion and exit codes are here too.
package cli

import (
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/console"
)

// The exit codes of memcensus itself.
const (
	codeFailed = 1
	codeUsage  = 2
	// codeBroken is for a broken budget.
	codeBroken = 3
	// codeRunFailed is for `run`, whose other codes belong to the command.
	codeRunFailed = 125
)

// exitError ends the program with a code, and with a message if it has one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

const (
	groupMeasure = "measure"
	groupRead    = "read"
)

// release is the version that scripts/dist.sh gives to the linker.
var release string

// version returns the release, the module's version, or the commit that it was built from.
func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "0.1.0-dev"
}

// Commands returns the tree of commands.
func Commands() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "memcensus",
		Short: "Tells you where a program's memory went",
		Long: `memcensus tells you where a program's memory went. It counts every process of the
program, counts each byte once, and follows the bytes from the kernel's total
down to a subsystem or a call stack.`,
		Example: `  memcensus run -- make -j8          the peak of a build, and who was behind it
  memcensus snap --name postgres     what a running server uses now
  memcensus run --heap -- ./server   which call stacks hold the heap`,
		Version:       fmt.Sprintf("%s (%s, %s/%s)", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(&cobra.Group{ID: groupMeasure, Title: "Measure:"}, &cobra.Group{ID: groupRead, Title: "Read:"})
	root.AddCommand(liveCommands()...)
	root.AddCommand(reportCommand(), diffCommand(), checkCommand(), heapCommand(), viewCommand())
	root.AddCommand(exportCommand(), fleetCommand())
	addCompletions(root)
	useFlagHeadings(root)
	return root
}

// Main runs the command line, and returns the exit code.
func Main(args []string) int {
	root := Commands()
	root.SetArgs(args)
	// Whatever fails before a command begins its work is a mistake in its arguments.
	began := false
	root.PersistentPreRun = func(*cobra.Command, []string) { began = true }
	command, err := root.ExecuteC()
	if err == nil {
		return 0
	}

	exit, explicit := errors.AsType[exitError](err)
	switch {
	case explicit:
	case errors.As(err, new(console.UsageError)):
		exit = exitError{codeUsage, err}
	case errors.Is(err, console.ErrReported):
		exit = exitError{code: codeFailed}
	case began:
		exit = exitError{codeFailed, err}
	default:
		exit = exitError{codeUsage, explainMistake(command, args, err)}
	}
	if command.Name() == "run" && !explicit {
		exit.code = codeRunFailed
	}
	if exit.err != nil {
		console.Notef("%v", exit.err)
	}
	return exit.code
}
