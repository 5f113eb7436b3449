package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/target/headroom"
)

// heapRowsInText keeps a table of millions of objects from flooding a terminal.
const heapRowsInText = 40

// heapFlags say what to print of a heap dump.
type heapFlags struct {
	tableFlags
	heapFileFlags
	class   *regexp.Regexp
	object  string
	measure string
	strings bool
	output  heapDumpFlags
	adb     adbFlags
}

func heapCommand() *cobra.Command {
	var flags heapFlags
	command := &cobra.Command{
		Use:     "heap FILE|PID [LATER_FILE|PID]",
		GroupID: groupRead,
		Short:   "Say what keeps objects alive in a heap dump",
		Long: `Say what holds the memory in a heap dump, and why it is still alive. It reads
the HPROF files of Java and Android, and the V8 snapshots of Node and Chromium.
With two files it says what grew. Strings' contents appear only with --strings.

Given the pid of a JVM or Node, it first takes a dump, and keeps the file. The
process stands still while it writes, and keeps much of the memory that this
takes. The dump is refused unless every limit has room for that.

` + strings.TrimSpace(text.Wrap("Tables: ", strings.Join(heaptable.Names(), ", ")+".")),
		Example: `  memcensus heap server.hprof
  memcensus heap server.hprof --table objects --class 'Session$'
  memcensus heap server.hprof --object 0x7f01c2a8 --strings
  memcensus heap 4121
  memcensus heap --adb com.example.app
  memcensus heap before.heapsnapshot after.heapsnapshot`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return fmt.Errorf("give one heap dump, or two to compare (got %d)", len(args))
			}
			return nil
		},
		RunE: func(command *cobra.Command, files []string) error { return flags.run(command.Context(), files) },
	}
	flags.register(command)
	flags.adb.register(command, func(string) bool { return true })
	return command
}

func (f *heapFlags) run(ctx context.Context, files []string) (err error) {
	// Wrong usage must come to light before a process is stopped for its dump.
	if len(files) == 2 {
		err = f.checkComparison(files[0], files[1])
	} else {
		err = f.check()
	}
	if err != nil {
		return err
	}
	if f.adb.app != "" {
		file, err := f.adb.dumpHeap(ctx, f.output.outputFlags)
		if err != nil {
			return err
		}
		return f.report(file)
	}
	if f.output.path != "" && !slices.ContainsFunc(files, isPID) {
		return usageError("-o names the dump that is taken of a pid; leave it out to read a file")
	}
	for i, file := range files {
		if isPID(file) {
			pid, _ := parsePositive(file)
			files[i], err = dumpLiveHeap(ctx, pid, f.output)
			if err != nil {
				return err
			}
			if f.maxMemory == 0 {
				// The process may share our limits, and it runs on.
				f.maxMemory = headroom.Own() / 4 * 3
			}
		}
	}
	if len(files) == 2 {
		return f.compare(files[0], files[1])
	}
	return f.report(files[0])
}

// isPID reports whether an argument is a number that no file is named after.
func isPID(argument string) bool {
	_, notNumber := parsePositive(argument)
	info, absent := os.Stat(argument)
	return notNumber == nil && (absent != nil || info.IsDir())
}

func (f *heapFlags) register(command *cobra.Command) {
	f.tableFlags.register(command, heaptable.Names())
	addFlag(command, &f.class, regexp.Compile, flagSpec{name: "class", placeholder: "REGEX", usage: "only the matching classes and their instances"})
	command.Flags().StringVar(&f.object, "object", "", "the path, fields and referrers of the object `ID`")
	measures := []string{string(heaptable.Shallow), string(heaptable.Retained), string(heaptable.Count)}
	addFlag(command, &f.measure, oneOf("measure", measures), flagSpec{"value", "COLUMN", "", "order or compare by " + alternatives(measures), measures})
	command.Flags().BoolVar(&f.strings, "strings", false, "show the content of strings, which may be secret")
	f.heapFileFlags.register(command)
	f.output.register(command, "write the dump of a PID to `FILE` (default: a new file here)")
}

// check settles what the flags imply together, for one dump.
func (f *heapFlags) check() error {
	switch {
	case f.table != "":
	case f.object != "" && f.format != text.Plain:
		f.table = "objects"
	case f.object != "":
	case f.class != nil || f.measure != "":
		f.table = "classes"
	case f.format != text.Plain:
		f.table = "summary"
	}
	switch {
	case f.object == "" && heaptable.NeedsFocus(f.table):
		return usageError("the table %s is about one object; add --object ID", f.table)
	case f.object != "" && f.table != "" && !heaptable.TakesFocus(f.table):
		return usageError("the table %s is about the whole heap; leave out --object", f.table)
	case f.class != nil && !heaptable.TakesPattern(f.table):
		return usageError("--class filters a table of classes or objects; use --table classes or --table objects")
	case f.measure != "" && f.table != "classes":
		return usageError("--value orders classes; use --table classes")
	}
	return nil
}

func (f *heapFlags) query(heap *heapgraph.Heap) (q heaptable.Query, err error) {
	q = heaptable.NewQuery(heap)
	q.Pattern, q.Strings, q.Measure, q.Limit = f.class, f.strings, heaptable.Measure(f.measure), f.limit
	if f.cutsRows() {
		q.Limit = heapRowsInText + 1
	}
	if f.object != "" {
		q.Focus, err = q.FindObject(f.object)
	}
	return q, err
}

func (f *heapFlags) cutsRows() bool { return f.table != "" && f.format == text.Plain && f.limit == 0 }

func (f *heapFlags) report(file string) error {
	return f.withHeap(file, func(heap *heapgraph.Heap, out io.Writer) error {
		q, err := f.query(heap)
		if err != nil {
			return err
		}
		style := styleFor(os.Stdout)
		// The answer has the warnings too, but a script that keeps it unread must still get them.
		if f.table != "" || f.object != "" || !isTerminal(os.Stdout) {
			defer printWarnings(q.Caveats())
		}
		switch {
		case f.table == "dominators" && f.format == text.Plain:
			return text.WriteDominatorTree(out, q.DominatorTree(), f.limit, style)
		case f.table != "":
			return f.writeTable(out, q.Table(f.table))
		case f.object != "":
			return text.WriteHeapObject(out, q.Inspect(), style, f.reopen(file))
		default:
			return text.WriteHeapReport(out, q.RetainerReport(), style, f.reopen(file))
		}
	})
}

// checkComparison is check for two dumps.
func (f *heapFlags) checkComparison(earlier, later string) error {
	if f.table == "" && (f.format != text.Plain || f.measure != "" || f.class != nil) {
		f.table = "classes"
	}
	switch {
	case earlier == "-" && later == "-":
		return usageError("only one of the two dumps can come from standard input")
	case isPID(earlier) && isPID(later) && f.output.path != "":
		return usageError("two pids give two dumps; leave out -o")
	case f.object != "":
		return usageError("--object is about one dump; leave out the other file")
	case f.table != "" && !slices.Contains(heaptable.ComparisonNames(), f.table):
		return usageError("the table %s is about one dump; for two, use %s", f.table, alternatives(heaptable.ComparisonNames()))
	}
	return nil
}

func (f *heapFlags) compare(earlier, later string) error {
	var baseline *heapgraph.Baseline
	var warnings []string
	partial := false
	noteCaveats := func(file string, heap *heapgraph.Heap) {
		partial = partial || heap.Partial
		for _, caveat := range heaptable.NewQuery(heap).Caveats() {
			warnings = append(warnings, file+": "+caveat)
		}
	}
	defer func() { printWarnings(warnings) }()
	if err := f.withHeap(earlier, func(heap *heapgraph.Heap, _ io.Writer) error {
		baseline = heap.Baseline()
		noteCaveats(earlier, heap)
		return nil
	}); err != nil {
		return err
	}
	return f.withHeap(later, func(heap *heapgraph.Heap, out io.Writer) error {
		noteCaveats(later, heap)
		q, err := f.query(heap)
		if err != nil {
			return err
		}
		comparison, err := heaptable.Compare(baseline, q)
		switch {
		case err != nil:
			return err
		case f.table != "":
			return f.writeTable(out, comparison.Table(f.table))
		default:
			growth := comparison.Growth()
			growth.Partial = partial
			return text.WriteHeapGrowth(out, growth, styleFor(os.Stdout), f.reopen(later))
		}
	})
}

func (f *heapFlags) writeTable(out io.Writer, t *table.Table) error {
	if f.cutsRows() {
		return text.WriteFirstRows(out, t, heapRowsInText)
	}
	return text.WriteTable(out, t.Limit(f.limit), f.format)
}
