package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

// tableFlags are the flags of every command that prints tables.
type tableFlags struct {
	table  string // empty for the command's own answer
	format text.Format
	limit  int
}

func addFormatFlag(command *cobra.Command, into *text.Format) {
	addFlag(command, into, text.ParseFormat, flagSpec{"format", "FORMAT", "text", "text, json or csv", []string{"text", "json", "csv"}})
}

func (f *tableFlags) register(command *cobra.Command, tables []string) {
	addFlag(command, &f.table, oneOf("table", tables), flagSpec{"table", "NAME", "", "print one table in place of the answer", tables})
	addFormatFlag(command, &f.format)
	addFlag(command, &f.limit, parsePositive, flagSpec{name: "limit", placeholder: "N", usage: "print at most N rows"})
}

// selectionFlags choose the part of a recording that is printed or exported.
type selectionFlags struct {
	at       explain.At
	pid      int
	heap     string
	measure  calltree.Measure
	reported model.Amount
	period   explain.Period
}

func (f *selectionFlags) register(command *cobra.Command) {
	addFlag(command, &f.at, explain.ParseAt, flagSpec{"at", "MOMENT", "peak", "peak, first, last, all, a dump's number, a time such as 12.5s, or mark:NAME", []string{"peak", "first", "last", "all"}})
	addFlag(command, &f.pid, parsePositive, flagSpec{name: "pid", placeholder: "PID", usage: "only this process"})
	command.Flags().StringVar(&f.heap, "heap-name", "", "only the stacks of the heap `NAME`, such as malloc, mmap or go")
	addFlag(command, &f.reported, explain.ParseReported, flagSpec{"reported", "TIMES", "", "only the stacks that providers reported 0, 1 or 2 times", []string{"0", "1", "2"}})
	var measures []string
	for _, measure := range calltree.Measures {
		measures = append(measures, measure.Name)
	}
	addFlag(command, &f.measure, calltree.ParseMeasure, flagSpec{"value", "COLUMN", measures[0], "weigh stacks by " + alternatives(measures), measures})
}

func (f *selectionFlags) query(recording *model.Recording) (explain.Query, error) {
	query := explain.Query{Recording: recording, At: f.at, PID: f.pid, Heap: f.heap, Reported: f.reported, Period: f.period}
	return query, query.Check()
}

// reportFlags say what to print of a recording.
type reportFlags struct {
	tableFlags
	selectionFlags
	view text.StackView
}

func (f *reportFlags) register(command *cobra.Command) {
	f.tableFlags.register(command, table.Names())
	f.selectionFlags.register(command)
	addFlag(command, &f.view, text.ParseStackView,
		flagSpec{"tree", "VIEW", "top-down", "show stacks top-down, inverted, or as functions or classes", []string{"top-down", "inverted", "functions", "classes"}})
}

// check settles what the flags imply together.
func (f *reportFlags) check(command *cobra.Command) error {
	switch {
	case f.period.IsSet() && (f.table != "" && f.table != "stacks" && f.table != "lifetimes" || command.Flags().Changed("at") || f.reported.IsKnown()):
		return usageError("--from and --to are for --table stacks and lifetimes, in place of --at and --reported; `memcensus diff` compares other tables")
	case f.table != "":
	case f.period.IsSet() || command.Flags().Changed("tree") || command.Flags().Changed("value") || f.heap != "" || f.reported.IsKnown():
		f.table = "stacks"
	case f.format != text.Plain:
		f.table = "summary"
	case f.at == explain.AtAll:
		return usageError("--at all needs a table; add --table processes, for example")
	}
	return nil
}

// print writes the answer or a table. reopen is the command that shows the
// recording again, and ready is called before the first output.
func (f *reportFlags) print(recording *model.Recording, reopen string, ready func()) error {
	query, err := f.query(recording)
	if err != nil {
		return err
	}
	if f.table == "" {
		return printAnswer(os.Stdout, query, reopen, ready)
	}
	out := &announcedWriter{os.Stdout, ready}
	if f.table == "stacks" && f.format == text.Plain {
		err = f.printStacks(out, query)
	} else {
		err = text.WriteTable(out, table.Build(f.table, query).Limit(f.limit), f.format)
	}
	printWarnings(recording.Warnings)
	if f.table == "stacks" && err == nil {
		err = printStackWarnings(query)
	}
	if f.format == text.Plain && err == nil {
		printWarnings(prose.PeakWarnings(query, f.table))
	}
	if f.table == "nodes" && err == nil {
		var warnings []string
		warnings, err = prose.NodeWarnings(query)
		printWarnings(warnings)
	}
	return err
}

func (f *reportFlags) printStacks(out io.Writer, query explain.Query) error {
	if f.at == explain.AtAll {
		return usageError("a tree shows one moment; use --at with one dump, or --format json for all")
	}
	heaps, err := query.HeapsToShow(f.measure)
	switch {
	case err != nil:
		return err
	case len(heaps) == 0:
		_, err = io.WriteString(out, text.Empty("stacks", prose.WhyNoStacks(query)))
		return err
	}
	return text.WriteStacks(out, heaps, f.view, f.measure, prose.DescribePeriod(query), f.limit, styleFor(os.Stdout))
}

func printStackWarnings(query explain.Query) error {
	warnings, err := prose.StackWarnings(query)
	printWarnings(warnings)
	return err
}

func printAnswer(out *os.File, query explain.Query, reopen string, ready func()) error {
	answer, err := prose.Narrate(query)
	ready()
	if err != nil {
		return err
	}
	if out == os.Stdout && !isTerminal(out) {
		// A script that keeps only the report must still learn that the file is damaged.
		defer printWarnings(query.Warnings)
	}
	return text.WriteAnswer(out, answer, styleFor(out), reopen)
}

func printWarnings(warnings []string) {
	for _, warning := range warnings {
		complain(errors.New("warning: " + warning))
	}
}

// announcedWriter calls a function before each write, to clear a progress line.
type announcedWriter struct {
	io.Writer
	announce func()
}

func (w *announcedWriter) Write(p []byte) (int, error) {
	w.announce()
	return w.Writer.Write(p)
}
