package cli

import (
	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/source/firefox"
)

// sweepCommand is not for people: memcensus starts it when Firefox's report is late.
func sweepCommand() *cobra.Command {
	return &cobra.Command{
		Use: firefox.SweepCommand, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return firefox.Sweep(args[0]) },
	}
}
