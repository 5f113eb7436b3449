package report

import (
	"io"
	"os"
	"regexp"

	"github.com/memcensus/memcensus/internal/files"
	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/present/console"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/table/heaptable"
)

// heapRowsInText keeps a table of millions of objects from flooding a terminal.
const heapRowsInText = 40

// Heap says what to print of a heap dump, or of the growth between two.
type Heap struct {
	Printing
	files.HeapOptions
	// Class, unless nil, keeps the matching classes. Object, unless empty, is the id of the one to inspect.
	Class   *regexp.Regexp
	Object  string
	Measure heaptable.Measure
	// Strings shows the content of strings.
	Strings bool
	// ReopenFlags are the flags that give the same graph again, for the commands that the answer suggests.
	ReopenFlags []string
}

// reopen returns the command that gives the same graph again, or "" if there is none.
func (h *Heap) reopen(file string) string {
	if file == "-" {
		return ""
	}
	return console.ShellWords(append([]string{"memcensus", "heap", file}, h.ReopenFlags...)...)
}

func (h *Heap) query(heap *heapgraph.Heap) (q heaptable.Query, err error) {
	q = heaptable.NewQuery(heap)
	q.Pattern, q.Strings, q.Measure, q.Limit = h.Class, h.Strings, h.Measure, h.Limit
	if h.cutsRows() {
		q.Limit = heapRowsInText + 1
	}
	if h.Object != "" {
		q.Focus, err = q.FindObject(h.Object)
	}
	return q, err
}

// Print says what keeps the objects of one dump alive.
func (h *Heap) Print(file string) error {
	return h.With(file, func(heap *heapgraph.Heap, out io.Writer) error {
		q, err := h.query(heap)
		if err != nil {
			return err
		}
		style := console.StyleFor(os.Stdout)
		// The answer has the warnings too, but a script that keeps it unread must still get them.
		if h.Table != "" || h.Object != "" || !console.IsTerminal(os.Stdout) {
			defer console.Warn(q.Caveats()...)
		}
		switch {
		case h.Table == "dominators" && h.Format == text.Plain:
			return text.WriteDominatorTree(out, q.DominatorTree(), h.Limit, style)
		case h.Table != "":
			return h.writeTable(out, q.Table(h.Table))
		case h.Object != "":
			return text.WriteHeapObject(out, q.Inspect(), style, h.reopen(file))
		default:
			return text.WriteHeapReport(out, q.RetainerReport(), style, h.reopen(file))
		}
	})
}

// Compare says what grew from one dump to another.
func (h *Heap) Compare(earlier, later string) error {
	var baseline *heapgraph.Baseline
	var warnings []string
	partial := false
	noteCaveats := func(file string, heap *heapgraph.Heap) {
		partial = partial || heap.Partial
		for _, caveat := range heaptable.NewQuery(heap).Caveats() {
			warnings = append(warnings, file+": "+caveat)
		}
	}
	defer func() { console.Warn(warnings...) }()
	if err := h.With(earlier, func(heap *heapgraph.Heap, _ io.Writer) error {
		baseline = heap.Baseline()
		noteCaveats(earlier, heap)
		return nil
	}); err != nil {
		return err
	}
	return h.With(later, func(heap *heapgraph.Heap, out io.Writer) error {
		noteCaveats(later, heap)
		q, err := h.query(heap)
		if err != nil {
			return err
		}
		comparison, err := heaptable.Compare(baseline, q)
		switch {
		case err != nil:
			return err
		case h.Table != "":
			return h.writeTable(out, comparison.Table(h.Table))
		default:
			growth := comparison.Growth()
			growth.Partial = partial
			return text.WriteHeapGrowth(out, growth, console.StyleFor(os.Stdout), h.reopen(later))
		}
	})
}

// cutsRows reports whether a table is cut to heapRowsInText.
func (h *Heap) cutsRows() bool { return h.Table != "" && h.Format == text.Plain && h.Limit == 0 }

func (h *Heap) writeTable(out io.Writer, t *table.Table) error {
	if h.cutsRows() {
		return text.WriteFirstRows(out, t, heapRowsInText)
	}
	return h.WriteTable(out, t)
}
