package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/firefox"
)

func firefoxSource(timeout time.Duration) func(source.Host) (source.Source, error) {
	return func(source.Host) (source.Source, error) { return firefox.New(timeout), nil }
}

// sweepCommand is not for people: memcensus starts it when Firefox's report is late.
func sweepCommand() *cobra.Command {
	return &cobra.Command{
		Use: firefox.SweepCommand, Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error { return firefox.Sweep(args[0]) },
	}
}
