package viewmodel

import (
	"cmp"
	"fmt"
	"path"
	"slices"
)

const maxFunctions = 3000

// tally is the figures of a function or of one of its lines.
type tally struct {
	self, before, value int64
	// counted is the last stack that was added, from 1, so that a recursive call counts once.
	counted int
}

func (t *tally) add(number int, own *stack, isInnermost bool) {
	if t.counted != number {
		t.counted, t.before, t.value = number, t.before+own.before, t.value+own.value
	}
	if isInnermost {
		t.self += own.change()
	}
}

// functions is the flame graph as a table, with each function's lines below it.
func (r request) functions(m selection) (any, error) {
	s, err := r.stacksAt(m)
	if err != nil {
		return nil, err
	}
	byFunction, bySite, all := make([]tally, len(s.functions)), make([]tally, len(s.sites)), tally{}
	for i := range s.list {
		own := &s.list[i]
		all.add(i+1, own, true)
		for at := own.first; at < own.end; at++ {
			bySite[own.sites[at]].add(i+1, own, at == own.end-1)
			byFunction[s.sites[own.sites[at]].function].add(i+1, own, at == own.end-1)
		}
	}
	view := &TreeTable{Panel: s.Panel, Heading: "Function", Columns: []Column{
		column("self", "Self", s.kind, "What the function allocated itself"),
		column("total", "Total", s.kind, "What was allocated while it was on the stack"),
	}}
	if s.compares {
		view.Columns = changeColumns(s.kind, "What was allocated while it was on the stack,")
	}
	rowOf := func(name string, t tally) *Row {
		if s.compares {
			return &Row{Name: name, Cells: []any{t.before, t.value, t.value - t.before}, Estimated: s.sampled, weight: magnitude(t.value - t.before)}
		}
		return &Row{Name: name, Cells: []any{t.self, t.value}, Estimated: s.sampled, weight: t.value}
	}
	var order []int32
	for id, t := range byFunction {
		if t.counted > 0 {
			order = append(order, int32(id))
		}
	}
	slices.SortFunc(order, func(i, j int32) int {
		a, b := byFunction[i], byFunction[j]
		if order := cmp.Or(cmp.Compare(magnitude(b.self), magnitude(a.self)), cmp.Compare(magnitude(b.value-b.before), magnitude(a.value-a.before))); order != 0 {
			return order
		}
		return cmp.Compare(s.functions[i].name, s.functions[j].name)
	})
	if len(order) > maxFunctions {
		view.Notes = append(slices.Clone(view.Notes), Note{Text: fmt.Sprintf("The table has the first %d of %d functions.", maxFunctions, len(order))})
	}
	rows := map[int32]*Row{}
	for _, id := range order[:min(len(order), maxFunctions)] {
		rows[id] = rowOf(s.functions[id].name, byFunction[id])
		view.Rows = append(view.Rows, rows[id])
	}
	for id, site := range s.sites {
		if row := rows[site.function]; row != nil && site.place != "" {
			line := rowOf(path.Base(site.place), bySite[id])
			line.Key, line.Tag, row.Children = row.Name+keySeparator+site.place, path.Dir(site.place), append(row.Children, line)
		}
	}
	for _, row := range view.Rows {
		sortRows(row.Children)
	}
	view.Total = rowOf("All of "+s.heap, all)
	return view, nil
}

// keySeparator joins the parts of a row's key, for the page to take apart.
const keySeparator = " ▸ "
