package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/table"
)

// listTables returns the paragraph of a command's help that names its tables.
func listTables(names []string) string {
	return strings.TrimSpace(text.Wrap("Tables: ", strings.Join(names, ", ")+"."))
}

func reportCommand() *cobra.Command {
	var printed report.Recording
	var debugDirs []string
	command := &cobra.Command{
		Use:     "report FILE",
		GroupID: groupRead,
		Short:   "Print the answer, or one table, from a file",
		Long: `Print what a recording, a pprof heap profile or a Firefox DMD file holds: the
answer, or one table. The file may be compressed, and - is standard input. Text
shows a table's main columns; JSON and CSV have them all, with exact bytes.

` + listTables(table.Names()),
		Example: `  memcensus report build.census
  memcensus report build.census --table processes --at last
  memcensus report build.census --table ledger --at all --format csv
  memcensus report server.census --table stacks --tree inverted`,
		Args: oneFile,
		RunE: func(_ *cobra.Command, args []string) error { return printed.PrintFile(args[0], debugDirs) },
	}
	addReportFlags(command, &printed)
	addMomentFlag(command, &printed.Period.From, "from", "only the stacks allocated from this moment")
	addMomentFlag(command, &printed.Period.To, "to", "and up to this one")
	addDebugDirFlag(command, &debugDirs)
	return command
}

// addReportFlags adds the flags that say what to print of a recording, and settles the table that they imply.
func addReportFlags(command *cobra.Command, r *report.Recording) {
	addPrintingFlags(command, &r.Printing, table.Names())
	addSelectionFlags(command, &r.Selection)
	addChoiceFlag(command, &r.View, "view of stacks", "tree VIEW=top-down",
		"show stacks top-down, inverted, or as functions or classes", "top-down", "inverted", "functions", "classes")
	addCheck(command, func() error {
		changed, takesPeriod := command.Flags().Changed, r.Table == "" || r.Table == "stacks" || r.Table == "lifetimes"
		switch {
		case r.Period.IsSet() && (!takesPeriod || changed("at") || r.Reported.IsKnown()):
			return errors.New("--from and --to are for --table stacks and lifetimes, in place of --at and --reported; " +
				"`memcensus diff` compares other tables")
		case r.Table != "":
		case r.Period.IsSet() || changed("tree") || changed("value") || changed("frames") || r.Heap != "" ||
			r.Reported.IsKnown():
			r.Table = "stacks"
		case r.Format != text.Plain:
			r.Table = "summary"
		case r.At == explain.AtAll:
			return errors.New("--at all needs a table; add --table processes, for example")
		}
		return nil
	})
}
