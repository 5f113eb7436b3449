package report

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
)

// Diff says what to compare of two recordings, or of two moments of one.
type Diff struct {
	Printing
	// From and To are the two moments, and At stands for both. Each may be empty.
	At, From, To explain.At
	// PID, Heap and Frames narrow the comparison as in explain.Query. Value is the column that is compared.
	PID         int
	Heap, Value string
	Frames      calltree.Frames
	DebugDirs   []string
}

// Print compares two recordings, or two moments of one.
func (d *Diff) Print(paths []string) error {
	name := d.impliedTable()
	return withRecordingFor(name, paths[0], d.DebugDirs, func(before *model.Recording, ready func()) error {
		if len(paths) == 1 {
			if len(before.Dumps) < 2 {
				return fmt.Errorf("%s holds only one moment; give a second file to compare it with", paths[0])
			}
			return d.print(paths, before, before, cmp.Or(d.From, explain.AtFirst), cmp.Or(d.To, explain.AtLast), ready)
		}
		ready()
		return withRecordingFor(name, paths[1], d.DebugDirs, func(after *model.Recording, ready func()) error {
			at := cmp.Or(d.At, explain.AtPeak)
			return d.print(paths, before, after, cmp.Or(d.From, at), cmp.Or(d.To, at), ready)
		})
	})
}

func (d *Diff) print(paths []string, before, after *model.Recording, from, to explain.At, ready func()) error {
	comparison := diff.Comparison{
		Before: explain.Query{Recording: before, At: from, PID: d.PID, Heap: d.Heap, Frames: d.Frames},
		After:  explain.Query{Recording: after, At: to, PID: d.PID, Heap: d.Heap, Frames: d.Frames},
		Value:  d.Value,
	}
	var damage []string
	for i, query := range []explain.Query{comparison.Before, comparison.After} {
		file := paths[min(i, len(paths)-1)]
		if err := query.Check(); err != nil {
			return fmt.Errorf("%s: %w", file, err)
		}
		for _, warning := range query.Warnings {
			damage = append(damage, file+": "+warning)
		}
	}
	defer console.Warn(slices.Compact(damage)...)

	name := d.impliedTable()
	if name == "" {
		answer, err := comparison.Overview()
		ready()
		if err != nil {
			return err
		}
		return text.WriteDiffAnswer(os.Stdout, answer, console.StyleFor(os.Stdout), console.OwnCommand())
	}
	changes, err := comparison.Changes(name)
	ready()
	if err != nil {
		return err
	}
	defer console.Warn(changes.Warnings...)
	if d.Format == text.Plain && name != "processes" && changes.IsComparable() {
		return text.WriteChanges(os.Stdout, changes, d.Limit, console.StyleFor(os.Stdout))
	}
	return d.WriteTable(os.Stdout, table.OfChanges(changes))
}

// impliedTable returns the table that the settings ask for, which is empty for the default report.
func (d *Diff) impliedTable() string {
	_, noMeasure := calltree.ParseMeasure(d.Value)
	switch {
	case d.Table != "":
		return d.Table
	case d.Heap != "" || d.Frames != "" || noMeasure == nil:
		return "stacks"
	case d.Value == "size" || d.Value == "effective_size":
		return "nodes"
	case d.Value != "" && d.Value != "bytes" && d.Value != "swapped":
		return "processes"
	case d.Value != "" || d.Format != text.Plain || d.Limit > 0:
		return "ledger"
	}
	return ""
}
