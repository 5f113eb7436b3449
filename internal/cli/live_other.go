//go:build !linux

package cli

import (
	"fmt"

	"github.com/spf13/cobra"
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
