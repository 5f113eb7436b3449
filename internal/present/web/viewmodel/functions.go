package viewmodel

import (
	"fmt"
	"path"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
)

const maxFunctions = 3000

// functions returns the self and total value of each function, with those of its lines below it.
func (r request) functions(sel selection) (*TreeTable, error) {
	s, err := r.stacksAt(sel)
	if err != nil {
		return nil, err
	}
	view := &TreeTable{Panel: s.Panel, Heading: "Function", Columns: []Column{
		column("self", "Self", s.kind, "What the function allocated itself"),
		column("total", "Total", s.kind, "What was allocated while it was on the stack"),
	}}
	if s.compares {
		view.Columns = changeColumns(s.kind, "What was allocated while it was on the stack,")
	}
	rowOf := func(name string, t calltree.Total) *Row {
		row := &Row{Name: name, Cells: []any{t.Self, t.Value}, Estimated: s.sampled, weight: t.Value}
		if s.compares {
			row.Cells, row.weight = []any{t.Before, t.Value, t.Value - t.Before}, magnitude(t.Value-t.Before)
		}
		return row
	}
	totals := s.Totals()
	if count := len(totals.Ranked); count > maxFunctions {
		view.Notes = slices.Clone(view.Notes) // the cached stacks keep theirs
		view.addNotes(false, fmt.Sprintf("The table has the first %d of %d functions.", maxFunctions, count))
	}
	rows := map[int32]*Row{}
	for _, id := range totals.Ranked[:min(len(totals.Ranked), maxFunctions)] {
		rows[id] = rowOf(s.Functions[id].Name, totals.ByFunction[id])
		view.Rows = append(view.Rows, rows[id])
	}
	for id, site := range s.Sites {
		if row := rows[site.Function]; row != nil && site.Place != "" {
			line := rowOf(path.Base(site.Place), totals.BySite[id])
			line.Key, line.Tag = row.Name+keySeparator+site.Place, path.Dir(site.Place)
			row.Children = append(row.Children, line)
		}
	}
	for _, row := range view.Rows {
		sortRows(row.Children)
	}
	view.Total = rowOf("All of "+s.heap, totals.All)
	return view, nil
}
