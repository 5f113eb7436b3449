package viewmodel

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/present/text"
	"github.com/memcensus/memcensus/internal/table/heaptable"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	maxRetainers  = 50
	maxInstances  = 1000
	maxDominators = 2500
	// maxTopDominators bounds the objects directly below the root of the table, and maxParts those below any other.
	maxTopDominators = 500
	maxParts         = 25
)

// openHeap caches the heap dump of a recording that was viewed last. Heaps are large, so only one is kept.
type openHeap struct {
	mutex   sync.Mutex
	path    string
	heap    *heapgraph.Heap
	release func()
}

func (o *openHeap) drop() {
	if o.heap != nil {
		o.release()
	}
	o.path, o.heap, o.release = "", nil, nil
}

var errNoHeap = errors.New("this recording links to no heap dump")

func (r request) heapQuery(heap *heapgraph.Heap) heaptable.Query {
	query := heaptable.NewQuery(heap)
	query.Strings, query.Shared = r.Strings, r.Shared
	return query
}

// withHeap calls use with the file's own heap, or with the one that the parameter "capture" picks.
func (r request) withHeap(panel *Panel, use func(heaptable.Query) error) (err error) {
	open := &r.heaps
	open.mutex.Lock()
	defer open.mutex.Unlock()
	if r.Heap != nil {
		return use(r.heapQuery(r.Heap))
	}
	captures := r.captures()
	if len(captures) == 0 || r.OpenHeap == nil {
		return errNoHeap
	}
	var choices []Choice
	for n, capture := range slices.Backward(captures) {
		choices = append(choices, Choice{strconv.Itoa(n), units.Time(capture.Time) + " · " + filepath.Base(capture.Name)})
	}
	n, _ := strconv.Atoi(panel.addMenu("capture", r.params["capture"], choices...))
	if path := captures[n].Name; path != open.path {
		open.drop()
		open.heap, open.release, err = r.OpenHeap(path)
		if err != nil {
			return err
		}
		open.path = path
	}
	panel.addNotes(false, r.eventText(captures[n])+", at "+units.Time(captures[n].Time)+".")
	return use(r.heapQuery(open.heap))
}

// heapTable returns the list of a heap dump that the request picks. An error becomes its empty state.
func (r request) heapTable() *TreeTable {
	view := &TreeTable{}
	err := r.withHeap(&view.Panel, func(h heaptable.Query) error {
		if r.Baseline != nil {
			return r.fillHeapChanges(view, h)
		}
		switch view.addMenu("list", r.params["list"], Choice{"", "Largest holders"}, Choice{"classes", "Classes"},
			Choice{"dominators", "Dominators"}, Choice{"duplicates", "Duplicates"}) {
		case "classes":
			if class := r.params["class"]; class != "" {
				r.fillInstances(view, h, class)
			} else {
				fillClasses(view, h)
			}
		case "dominators":
			return fillDominators(view, h, r.params["root"])
		case "duplicates":
			if !r.Strings {
				view.addNotes(false, "The content of strings may be secret; `memcensus view --strings` shows it.")
			}
			return view.fill(h.Table("duplicates").Limit(maxInstances), []string{"example"},
				func(row *Row, _ func(string) any) { row.Key = row.Name })
		default:
			fillRetainers(view, h)
		}
		return nil
	})
	switch {
	case errors.Is(err, errNoHeap) && len(r.captures()) > 0:
		view.Empty = &EmptyState{
			Title:   "The heap dumps are not part of this page",
			Command: "memcensus view " + filepath.Base(r.captures()[0].Name),
		}
	case errors.Is(err, errNoHeap):
		view.Empty = &EmptyState{
			Title:   "No heap dump was taken",
			Text:    "While a process is recorded, this writes the objects of its heap to a file, and links it here.",
			Command: "memcensus ctl heap-dump",
		}
	case err != nil:
		view.Empty = &EmptyState{Title: "This cannot be shown", Text: err.Error()}
	}
	return view
}

var (
	retainedColumn = column("retained", "Retained", kindBytes, "What would be freed with it: all that only it keeps alive")
	heapShare      = column("share", "Share", kindShare, "The retained size as a part of the heap")
	countColumn    = column("count", "Count", kindCount, "The number of instances")
	shallowColumn  = column("shallow", "Shallow", kindBytes, "The size of the objects themselves")
)

// sizeCells returns the cells for retainedColumn and heapShare, and then more.
func sizeCells(h heaptable.Query, retained int64, more ...any) []any {
	return append([]any{retained, share(retained, h.Total().Bytes)}, more...)
}

func objectRow(h heaptable.Query, n heapgraph.NodeID) *Row {
	o := h.Describe(n)
	row := &Row{Name: o.Name, Key: o.ID, Tag: o.ID, Cells: sizeCells(h, o.Retained, o.Shallow), weight: o.Retained}
	if o.Text != nil {
		row.Tag += " " + strconv.Quote(*o.Text)
	}
	return row
}

func fillRetainers(view *TreeTable, h heaptable.Query) {
	h.Limit = maxRetainers
	report := h.RetainerReport()
	view.Heading, view.Columns = "Holder", []Column{retainedColumn, heapShare}
	view.Total = &Row{Name: "All " + units.Plural(int(report.Total.Count), "object"),
		Cells: sizeCells(h, report.Total.Bytes)}
	rest := report.Overview.Children[0].Value
	for i, r := range report.Retainers {
		row := &Row{Name: r.Title(), Key: strconv.Itoa(i) + keySeparator + r.Accumulation.ID, Cells: sizeCells(h, r.Bytes)}
		var contents []string
		for _, part := range r.Contents {
			contents = append(contents, heaptable.Several(part.Count, part.Class))
		}
		if len(contents) > 0 {
			row.Tag = "mostly " + strings.Join(contents, ", ")
		}
		view.Rows, rest = append(view.Rows, row), rest-r.Bytes
	}
	view.Rows = append(view.Rows, &Row{Name: "(all else that is strongly reachable)", Cells: sizeCells(h, rest)})
	for _, reach := range report.Overview.Children[1:] {
		if reach.Value > 0 {
			view.Rows = append(view.Rows, &Row{Name: "(" + reach.Name + ")", Cells: sizeCells(h, reach.Value)})
		}
	}
	view.addNotes(false, append(report.Notes, report.Method)...)
}

func fillClasses(view *TreeTable, h heaptable.Query) {
	view.Heading, view.Columns = "Class", []Column{retainedColumn, heapShare, shallowColumn, countColumn}
	whole := h.Total()
	view.Total = &Row{Name: "All classes", Cells: []any{nil, nil, whole.Bytes, whole.Count}}
	seen := map[string]int{}
	for id, class := range h.Classes {
		if total := h.ByClass[id]; total.Count > 0 {
			row := &Row{Name: class.Name, Cells: sizeCells(h, total.Retained, total.Bytes, total.Count),
				weight: total.Retained}
			seen[class.Name]++
			if seen[class.Name] > 1 {
				row.Key, row.Tag = fmt.Sprint(class.Name, seen[class.Name], keySeparator), class.Loader
			}
			row.Link = newLink("list", "classes", "class", class.Name)
			view.Rows = append(view.Rows, row)
		}
	}
	sortRows(view.Rows)
}

func (r request) fillInstances(view *TreeTable, h heaptable.Query, class string) {
	view.Heading, view.Columns = "Instance", []Column{retainedColumn, heapShare, shallowColumn}
	count := 0
	instances := h.OfClasses(h.Nodes(), func(id heapgraph.ClassID) bool {
		if text.Safe(h.Classes[id].Name) != class {
			return false
		}
		count += int(h.ByClass[id].Count)
		return true
	})
	for _, n := range h.Largest(instances, maxInstances) {
		view.Rows = append(view.Rows, objectRow(h, n))
	}
	if count > len(view.Rows) {
		view.addNotes(false, fmt.Sprintf("These are the largest %s of %s.", units.Count(maxInstances),
			units.Plural(count, "instance")))
	}
}

// fillDominators unfolds the largest objects first, until the table is full. The others link to a tree of their own.
func fillDominators(view *TreeTable, h heaptable.Query, root string) error {
	view.Heading, view.Columns = "Object", []Column{retainedColumn, heapShare, shallowColumn}
	type candidate struct {
		node  heapgraph.NodeID
		row   *Row
		depth int
	}
	top := candidate{node: h.Top(), row: &Row{Name: "All that is reachable", Cells: sizeCells(h, h.Total().Bytes, nil)}}
	if root != "" {
		n, err := h.FindObject(root)
		if err != nil {
			return err
		}
		top = candidate{node: n, row: objectRow(h, n)}
	}
	pending, limit := []candidate{top}, maxTopDominators
	for count := 0; len(pending) > 0 && count < maxDominators; limit = maxParts {
		next := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		var rest heapgraph.Total
		for part := range h.Children(next.node) {
			rest = rest.Plus(heapgraph.Total{Count: 1, Bytes: h.Retained(part)})
		}
		for _, part := range h.Largest(h.Children(next.node), limit) {
			row := objectRow(h, part)
			rest = rest.Plus(heapgraph.Total{Count: -1, Bytes: -row.weight})
			next.row.Children = append(next.row.Children, row)
			if h.Retained(part) > h.Shallow(part) {
				row.Link = newLink("list", "dominators", "root", row.Key, "object", row.Key)
				at, _ := slices.BinarySearchFunc(pending, row.weight, func(b candidate, weight int64) int {
					return cmp.Compare(b.row.weight, weight)
				})
				if next.depth < maxParts {
					pending = slices.Insert(pending, at, candidate{part, row, next.depth + 1})
				}
			}
		}
		count += len(next.row.Children)
		if rest.Count > 0 {
			more := &Row{Name: "(" + units.Count(rest.Count) + " more)", Cells: sizeCells(h, rest.Bytes, nil)}
			next.row.Children = append(next.row.Children, more)
		}
		if next.row.Children != nil {
			next.row.Link = nil
		}
	}
	view.Total, view.Rows, top.row.Children = top.row, unfold(top.row.Children), nil
	return nil
}

func (r request) fillHeapChanges(view *TreeTable, h heaptable.Query) error {
	h.Limit = maxInstances
	list := view.addMenu("list", r.params["list"], Choice{"", "Shallow size"}, Choice{"retained", "Retained size"},
		Choice{"count", "Count"}, Choice{"objects", "New objects"})
	if list != "objects" {
		h.Measure = heaptable.Measure(list)
	}
	comparison, err := heaptable.Compare(r.Baseline, h)
	if err != nil {
		return err
	}
	if class := r.params["class"]; class != "" {
		r.fillInstances(view, h, class)
		return nil
	}
	name, naming := "classes", "class"
	if list == "objects" {
		name, naming = "objects", "name"
	}
	err = view.fill(comparison.Table(name), []string{naming}, func(row *Row, cell func(string) any) {
		row.Key = fmt.Sprint(plainCell(cell("id"), ""))
		if name == "classes" {
			row.Link = newLink("class", row.Name)
		}
	})
	view.dropUnknownColumns()
	for i, c := range view.Columns {
		if c.Kind == kindCount && strings.HasSuffix(c.Name, "change") {
			view.Columns[i].Kind = kindCountChange
		}
	}
	return err
}

func (view *TreeTable) dropUnknownColumns() {
	for i := len(view.Columns) - 1; i >= 0; i-- {
		if !slices.ContainsFunc(view.Rows, func(row *Row) bool { return row.Cells[i] != nil }) {
			view.Columns = slices.Delete(view.Columns, i, i+1)
			for _, row := range view.Rows {
				row.Cells = slices.Delete(row.Cells, i, i+1)
			}
		}
	}
}
