package cli

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
)

func addViewerFlags(command *cobra.Command, viewer *report.Viewer) {
	addFlag(command, &viewer.Port, parsePort, "port PORT", "the viewer's port on 127.0.0.1 (default: any that is free)")
	flags := command.Flags()
	flags.BoolVar(&viewer.NoOpen, "no-open", false, "only print the viewer's address")
	flags.BoolVar(&viewer.Strings, "strings", false,
		"let the viewer show the strings of heap dumps, which may be secret")
}

func parsePort(text string) (int, error) {
	port, err := strconv.ParseUint(text, 10, 16)
	if err != nil {
		return 0, fmt.Errorf("%q is not a port from 0 to 65535", text)
	}
	return int(port), nil
}

func viewCommand() *cobra.Command {
	var viewer report.Viewer
	command := &cobra.Command{
		Use:     "view FILE [LATER_FILE] | TARGET",
		GroupID: groupRead,
		Short:   "Explore a file, two files or running processes in the browser",
		Long: `Serve the viewer on this machine, print its address, and open it in a browser.
It shows any file that memcensus reads, heap dumps included. With two files it
compares them. With a TARGET it records, as record does, and follows live.

TARGET is one or more pids, each with its descendants, or one of --name,
--cgroup and --all.` + adbHelp,
		Example: `  memcensus view build.census
  memcensus view before.census after.census
  memcensus view server.hprof
  memcensus view --name '^postgres$'`,
	}
	addViewerFlags(command, &viewer)
	addHeapFileFlags(command, &viewer.Heap)
	viewTarget, debugDirs := addViewTarget(command, &viewer)
	checkTarget := command.Args
	command.ValidArgsFunction = nil
	command.Args = func(command *cobra.Command, args []string) error {
		if namesTarget(command, args) {
			return checkTarget(command, args)
		}
		return oneOrTwo("give one file, two to compare, or a target (got %d arguments)")(command, args)
	}
	command.RunE = func(command *cobra.Command, args []string) error {
		if namesTarget(command, args) {
			return viewTarget()
		}
		for _, name := range []string{"output", "duration", "heap", "interval", "anonymize", "strip-paths"} {
			if command.Flags().Changed(name) {
				return console.Usagef("--%s is for recording a target; leave it out to view a file", name)
			}
		}
		viewer.DebugDirs = *debugDirs
		return viewer.ShowFiles(command.Context(), args)
	}
	return command
}

// namesTarget reports whether view was given processes. A number is a pid, unless a file has that name.
func namesTarget(command *cobra.Command, args []string) bool {
	if slices.ContainsFunc([]string{"name", "cgroup", "all", "adb", "adb-serial"}, command.Flags().Changed) {
		return true
	}
	if len(args) == 0 || !pidList.MatchString(args[0]) {
		return false
	}
	_, err := os.Stat(args[0])
	return errors.Is(err, os.ErrNotExist)
}

var pidList = regexp.MustCompile(`^\d[\d,\s]*$`)
