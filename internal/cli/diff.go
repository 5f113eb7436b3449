package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/format"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/heaptable"
)

type diffFlags struct {
	tableFlags
	at, from, to explain.At
	pid          int
	heap, value  string
	dirs         debugDirs
}

func diffCommand() *cobra.Command {
	var flags diffFlags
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
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("give two files, or one to compare two of its moments (got %d)", len(args))
			}
			return nil
		},
		RunE: flags.diff,
	}
	flags.register(command, append(diff.Names(), "classes", "objects"))
	addMomentFlag(command, &flags.from, "from", "the earlier moment")
	addMomentFlag(command, &flags.to, "to", "the later moment")
	addMomentFlag(command, &flags.at, "at", "the moment in both files")
	command.Flags().StringVar(&flags.value, "value", "", "compare the table's `COLUMN`, such as pss, effective_size or total_count")
	addFlag(command, &flags.pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	command.Flags().StringVar(&flags.heap, "heap-name", "", "only the stacks of the heap `NAME`")
	flags.dirs.register(command)
	return command
}

func addMomentFlag(command *cobra.Command, into *explain.At, name, usage string) {
	addFlag(command, into, explain.ParseAt, flagSpec{name, "MOMENT", "",
		usage + ": peak, first, last, a dump's number, a time such as 12.5s, or mark:NAME", []string{"peak", "first", "last"}})
}

func (f *diffFlags) diff(command *cobra.Command, files []string) error {
	switch {
	case slices.Contains([]explain.At{f.at, f.from, f.to}, explain.AtAll):
		return usageError("a diff compares two moments; give one, not all")
	case len(files) == 1 && f.at != "":
		return usageError("--at is for two files; with one, use --from and --to")
	case len(files) == 2 && files[0] == "-" && files[1] == "-":
		return usageError("only one of the two files can come from standard input")
	case len(files) == 2 && isHeapDump(files[0]) && isHeapDump(files[1]):
		return f.diffHeaps(command, files[0], files[1])
	case f.table != "" && !slices.Contains(diff.Names(), f.table):
		return usageError("the table %s is for two heap dumps; use %s", f.table, alternatives(diff.Names()))
	}
	return withRecording(files[0], f.dirs, func(before *model.Recording, ready func()) error {
		if len(files) == 1 {
			if len(before.Dumps) < 2 {
				return fmt.Errorf("%s holds only one moment; give a second file to compare it with", files[0])
			}
			return f.print(files, before, before, cmp.Or(f.from, explain.AtFirst), cmp.Or(f.to, explain.AtLast), ready)
		}
		ready()
		return withRecording(files[1], f.dirs, func(after *model.Recording, ready func()) error {
			return f.print(files, before, after, cmp.Or(f.from, f.at, explain.AtPeak), cmp.Or(f.to, f.at, explain.AtPeak), ready)
		})
	})
}

func isHeapDump(path string) bool {
	// A pipe can be read only once.
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	input, err := format.Open(path)
	if err != nil {
		return false
	}
	defer input.Close()
	return format.IsHeapDump(input)
}

func (f *diffFlags) diffHeaps(command *cobra.Command, earlier, later string) error {
	if tables := heaptable.ComparisonNames(); f.table != "" && !slices.Contains(tables, f.table) {
		return usageError("two heap dumps have no table %s; use %s", f.table, alternatives(tables))
	}
	heap := heapFlags{tableFlags: f.tableFlags, heapFileFlags: heapFileFlags{command: command}}
	if f.value != "" {
		var err error
		heap.measure, err = oneOf("measure of a heap dump", []string{"shallow", "retained", "count"})(f.value)
		if err != nil {
			return usageError("%v", err)
		}
	}
	return heap.compare(earlier, later)
}

func (f *diffFlags) print(files []string, before, after *model.Recording, from, to explain.At, ready func()) error {
	d := diff.Comparison{
		Before: explain.Query{Recording: before, At: from, PID: f.pid, Heap: f.heap},
		After:  explain.Query{Recording: after, At: to, PID: f.pid, Heap: f.heap},
		Value:  f.value,
	}
	var damage []string
	for i, query := range []explain.Query{d.Before, d.After} {
		file := files[min(i, len(files)-1)]
		if err := query.Check(); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		for _, warning := range query.Warnings {
			damage = append(damage, file+": "+warning)
		}
	}
	defer printWarnings(slices.Compact(damage))

	name := f.impliedTable()
	if name == "" {
		answer, err := d.Overview()
		ready()
		if err != nil {
			return err
		}
		return text.WriteDiffAnswer(os.Stdout, answer, styleFor(os.Stdout), ownCommand())
	}
	changes, err := d.Changes(name)
	ready()
	if err != nil {
		return err
	}
	defer printWarnings(changes.Warnings)
	if f.format == text.Plain && name != "processes" && changes.IsComparable() {
		return text.WriteChanges(os.Stdout, changes, f.limit, styleFor(os.Stdout))
	}
	return text.WriteTable(os.Stdout, table.OfChanges(changes).Limit(f.limit), f.format)
}

// impliedTable is empty for the default report.
func (f *diffFlags) impliedTable() string {
	_, noMeasure := calltree.ParseMeasure(f.value)
	switch {
	case f.table != "":
		return f.table
	case f.heap != "" || noMeasure == nil:
		return "stacks"
	case f.value == "size" || f.value == "effective_size":
		return "nodes"
	case f.value != "" && f.value != "bytes" && f.value != "swapped":
		return "processes"
	case f.value != "" || f.format != text.Plain || f.limit > 0:
		return "ledger"
	}
	return ""
}
