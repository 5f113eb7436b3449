// Package cli is the command line: a file for each command, and a few for what
// they share.
package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/present/text"
)

// The exit codes of memcensus itself.
const (
	codeFailed = 1
	codeUsage  = 2
	// codeRunFailed is for `run`, whose other codes belong to the command.
	codeRunFailed = 125
)

// exitError ends the program with a code, and with a message if it has one.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func usageError(format string, args ...any) error {
	return exitError{codeUsage, fmt.Errorf(format, args...)}
}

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

func rootCommand() *cobra.Command {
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
	root.AddCommand(reportCommand())
	root.AddCommand(diffCommand())
	root.AddCommand(checkCommand())
	root.AddCommand(heapCommand())
	root.AddCommand(viewCommand())
	root.AddCommand(exportCommand())
	root.AddCommand(fleetCommand())
	addCompletions(root)
	useFlagHeadings(root)
	return root
}

// Commands returns the tree of commands, for what is generated from it.
func Commands() *cobra.Command { return rootCommand() }

// Main runs the command line, and returns the exit code.
func Main(args []string) int {
	root := rootCommand()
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
	case began:
		exit = exitError{codeFailed, err}
	default:
		exit = exitError{codeUsage, explainMistake(command, args, err)}
	}
	if command.Name() == "run" && (!explicit || exit.code == codeUsage && exit.err != nil) {
		exit.code = codeRunFailed
	}
	if exit.err != nil {
		complain(exit.err)
	}
	return exit.code
}

// quoted matches where a message repeats what it was given, which may be a command line.
var quoted = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// complain writes one line on standard error, which often ends up in a log.
func complain(err error) {
	message := secret.Text(quoted.ReplaceAllStringFunc(err.Error(), secret.Line))
	fmt.Fprintln(os.Stderr, "memcensus:", text.Safe(strings.ReplaceAll(message, "\n", "; ")))
}
