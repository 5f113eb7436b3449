package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/report"
	"github.com/memcensus/memcensus/internal/table/heaptable"
)

func diffCommand() *cobra.Command {
	var d report.Diff
	command := &cobra.Command{
		Use:     "diff FILE [LATER_FILE]",
		GroupID: groupRead,
		Short:   "Say what changed between two files, or two moments of one",
		Long: `Say what changed. Two files are compared at their peaks, and one file from its
first dump to its last; --from and --to pick other moments. Processes are matched
by role, and paths without their pids, addresses and ids.

Tables: processes, ledger, nodes, maps, stacks; for two heap dumps, classes and
objects.`,
		Example: `  memcensus diff main.census branch.census
  memcensus diff app.census --from mark:warm --to last
  memcensus diff app.census --from 30s --to 2:00 --table stacks
  memcensus diff before.json.gz after.json.gz --table nodes --format csv`,
		Args: oneOrTwo("give two files, or one to compare two of its moments (got %d)"),
		RunE: func(_ *cobra.Command, paths []string) error {
			switch {
			case slices.Contains([]explain.At{d.At, d.From, d.To}, explain.AtAll):
				return console.Usagef("a diff compares two moments; give one, not all")
			case len(paths) == 1 && d.At != "":
				return console.Usagef("--at is for two files; with one, use --from and --to")
			case len(paths) == 2 && paths[0] == "-" && paths[1] == "-":
				return console.Usagef("only one of the two files can come from standard input")
			case len(paths) == 2 && files.IsHeapDump(paths[0]) && files.IsHeapDump(paths[1]):
				return diffHeaps(&d, paths[0], paths[1])
			case d.Table != "" && !slices.Contains(diff.Names(), d.Table):
				return console.Usagef("the table %s is for two heap dumps; use %s", d.Table, alternatives(diff.Names()))
			}
			return d.Print(paths)
		},
	}
	addPrintingFlags(command, &d.Printing, append(diff.Names(), "classes", "objects"))
	addMomentFlag(command, &d.From, "from", "the earlier moment")
	addMomentFlag(command, &d.To, "to", "the later moment")
	addMomentFlag(command, &d.At, "at", "the moment in both files")
	flags := command.Flags()
	flags.StringVar(&d.Value, "value", "", "compare the table's `COLUMN`, such as pss, effective_size or total_count")
	addPIDFlag(command, &d.PID)
	flags.StringVar(&d.Heap, "heap-name", "", "only the stacks of the heap `NAME`")
	addFramesFlag(command, &d.Frames)
	addDebugDirFlag(command, &d.DebugDirs)
	return command
}

func diffHeaps(d *report.Diff, earlier, later string) (err error) {
	if tables := heaptable.ComparisonNames(); d.Table != "" && !slices.Contains(tables, d.Table) {
		return console.Usagef("two heap dumps have no table %s; use %s", d.Table, alternatives(tables))
	}
	heap := report.Heap{Printing: d.Printing}
	if d.Value != "" {
		heap.Measure, err = oneOf[heaptable.Measure]("measure of a heap dump", heapMeasures)(d.Value)
		if err != nil {
			return console.UsageError{Err: err}
		}
	}
	return heap.Compare(earlier, later)
}
