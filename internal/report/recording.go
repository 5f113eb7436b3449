// Package report does the work of the commands that read: report, diff, check, heap, view, export and
// fleet. Each has a type that holds its settings, and a method that opens the input and writes the result.
// It also prints a recorder's replies to ctl.
package report

import (
	"io"
	"os"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

// Printing says in what form a command prints its result.
type Printing struct {
	// Table is empty for the command's own answer.
	Table  string
	Format text.Format
	// Limit is the most rows, unless 0.
	Limit int
}

// WriteTable writes a table in the format, and up to the limit.
func (p Printing) WriteTable(w io.Writer, t *table.Table) error {
	return text.WriteTable(w, t.Limit(p.Limit), p.Format)
}

// Selection is the part of a recording that is printed or exported.
type Selection struct {
	// Query has no recording yet.
	explain.Query
	// Measure is what stacks are weighed by.
	Measure calltree.Measure
}

func (s Selection) query(recording *model.Recording) (explain.Query, error) {
	s.Recording = recording
	return s.Query, s.Check()
}

// Recording says what to print of a recording.
type Recording struct {
	Printing
	Selection
	View text.StackView
}

// PrintFile prints the recording at a path.
func (r *Recording) PrintFile(path string, debugDirs []string) error {
	use := func(recording *model.Recording, ready func()) error {
		return r.Print(recording, console.ShellWords("memcensus", "report", path), ready)
	}
	return withRecordingFor(r.Table, path, debugDirs, use)
}

// withRecordingFor opens a recording, and looks for symbols only if a table shows the names of functions.
func withRecordingFor(table, path string, debugDirs []string, use files.UseRecording) error {
	if slices.Contains([]string{"", "stacks", "findings", "lifetimes"}, table) {
		return files.WithRecording(path, debugDirs, use)
	}
	return files.WithBareRecording(path, use)
}

// Print writes the answer or a table. reopen is the command that shows the
// recording again, and ready is called before the first output.
func (r *Recording) Print(recording *model.Recording, reopen string, ready func()) error {
	query, err := r.query(recording)
	if err != nil {
		return err
	}
	if r.Table == "" {
		return PrintAnswer(os.Stdout, query, reopen, ready)
	}
	out := console.Stdout(ready)
	if r.Table == "stacks" && r.Format == text.Plain {
		err = r.printStacks(out, query)
	} else {
		err = r.WriteTable(out, table.Build(r.Table, query))
	}
	console.Warn(recording.Warnings...)
	if r.Table == "stacks" && err == nil {
		err = printStackWarnings(query)
	}
	if r.Format == text.Plain && err == nil {
		console.Warn(prose.PeakWarnings(query, r.Table)...)
	}
	if r.Table == "nodes" && err == nil {
		var warnings []string
		warnings, err = prose.NodeWarnings(query)
		console.Warn(warnings...)
	}
	return err
}

func (r *Recording) printStacks(out io.Writer, query explain.Query) error {
	if r.At == explain.AtAll {
		return console.Usagef("a tree shows one moment; use --at with one dump, or --format json for all")
	}
	heaps, err := query.HeapsToShow(r.Measure)
	switch {
	case err != nil:
		return err
	case len(heaps) == 0:
		_, err = io.WriteString(out, text.Empty("stacks", prose.WhyNoStacks(query)))
		return err
	}
	period := prose.DescribePeriod(query)
	return text.WriteStacks(out, heaps, r.View, r.Measure, period, r.Limit, console.StyleFor(os.Stdout))
}

func printStackWarnings(query explain.Query) error {
	warnings, err := prose.StackWarnings(query)
	console.Warn(warnings...)
	return err
}

// PrintAnswer writes the default report. reopen and ready are as for Recording.Print.
func PrintAnswer(out *os.File, query explain.Query, reopen string, ready func()) error {
	answer, err := prose.Narrate(query)
	ready()
	if err != nil {
		return err
	}
	if out == os.Stdout && !console.IsTerminal(out) {
		// A script that keeps only the report must still learn that the file is damaged.
		defer console.Warn(query.Warnings...)
	}
	return text.WriteAnswer(out, answer, console.StyleFor(out), reopen)
}
