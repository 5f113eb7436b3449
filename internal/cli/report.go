package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

func tableList() string {
	return strings.TrimSpace(text.Wrap("Tables: ", strings.Join(table.Names(), ", ")+"."))
}

func reportCommand() *cobra.Command {
	var flags reportFlags
	var dirs debugDirs
	command := &cobra.Command{
		Use:     "report FILE",
		GroupID: groupRead,
		Short:   "Print the answer, or one table, from a file",
		Long: `Print what a recording, a pprof heap profile or a Firefox DMD file holds: the
answer, or one table. The file may be compressed, and - is standard input. Text
shows a table's main columns; JSON and CSV have them all, with exact bytes.

` + tableList(),
		Example: `  memcensus report build.census
  memcensus report build.census --table processes --at last
  memcensus report build.census --table ledger --at all --format csv
  memcensus report server.census --table stacks --tree inverted`,
		Args: oneFile,
		RunE: func(command *cobra.Command, args []string) error {
			if err := flags.check(command); err != nil {
				return err
			}
			return withRecording(args[0], dirs, func(recording *model.Recording, ready func()) error {
				return flags.print(recording, shellWords("memcensus", "report", args[0]), ready)
			})
		},
	}
	flags.register(command)
	addMomentFlag(command, &flags.period.From, "from", "only the stacks allocated from this moment")
	addMomentFlag(command, &flags.period.To, "to", "and up to this one")
	dirs.register(command)
	return command
}
