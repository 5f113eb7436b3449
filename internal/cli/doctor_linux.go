package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/measure"
	"github.com/memcensus/memcensus/internal/present/text"
)

func doctorCommand() *cobra.Command {
	var format text.Format
	command := &cobra.Command{
		Use:     "doctor",
		GroupID: groupMeasure,
		Short:   "Say what this machine and user can measure",
		Long:    "Try each of the kernel's interfaces, and say how to get those that do not work.",
		Example: "  memcensus doctor\n  sudo memcensus doctor --format json",
		Args:    cobra.NoArgs,
		RunE:    func(command *cobra.Command, _ []string) error { return measure.Doctor(command.Context(), format) },
	}
	addFormatFlag(command, &format)
	return command
}
