//go:build !linux

package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/report"
)

func liveCommands() []*cobra.Command {
	var commands []*cobra.Command
	for _, name := range []string{"run", "record", "snap", "top", "page", "serve", "ctl", "doctor"} {
		commands = append(commands, &cobra.Command{
			Use:                name,
			GroupID:            groupMeasure,
			Short:              "Needs Linux",
			DisableFlagParsing: true,
			RunE: func(*cobra.Command, []string) error {
				return fmt.Errorf("%s needs Linux; record there, and read the file here with `memcensus report`", name)
			},
		})
	}
	return commands
}

func addViewTarget(command *cobra.Command, _ *report.Viewer) (view func() error, debugDirs *[]string) {
	// A target is recognized, so that it gets the reason and not "unknown flag".
	for _, name := range []string{"name", "cgroup", "adb"} {
		command.Flags().String(name, "", "needs Linux")
	}
	command.Flags().Bool("all", false, "needs Linux")
	command.Args = cobra.ArbitraryArgs
	debugDirs = new([]string)
	addDebugDirFlag(command, debugDirs)
	return func() error {
		return errors.New("watching processes needs Linux; record there, and view the file here")
	}, debugDirs
}
