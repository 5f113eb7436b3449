package cli

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

const targetHelp = `TARGET is one or more pids, each with its descendants, or one of --name,
--cgroup and --all.`

// addTarget makes a command take a TARGET as its arguments and flags.
func addTarget(command *cobra.Command, target *linux.Selection) {
	addFlag(command, &target.Name, regexp.Compile, "name PATTERN",
		"processes whose name matches a regular expression, with their descendants")
	command.Flags().StringVar(&target.Cgroup, "cgroup", "", "the processes in the cgroup at `PATH` and below it")
	command.Flags().BoolVar(&target.All, "all", false, "every process on the machine")
	command.ValidArgsFunction = cobra.NoFileCompletions
	command.Args = func(_ *cobra.Command, args []string) error {
		if err := parsePIDs(target, args); err != nil {
			return err
		}
		given := 0
		for _, isGiven := range []bool{len(target.PIDs) > 0, target.Name != nil, target.Cgroup != "", target.All} {
			if isGiven {
				given++
			}
		}
		if given != 1 {
			return errors.New("give one target: pids, --name, --cgroup or --all")
		}
		return nil
	}
}

func parsePIDs(target *linux.Selection, args []string) error {
	// pgrep -d, and a quoted $(pidof x) both give several pids in one argument.
	for word := range strings.FieldsSeq(strings.ReplaceAll(strings.Join(args, " "), ",", " ")) {
		pid, err := parsePositive[int](word)
		if err != nil {
			return fmt.Errorf("%q is not a pid; to go by name use --name %s", word, console.ShellWords(word))
		}
		target.PIDs = append(target.PIDs, pid)
	}
	return nil
}
