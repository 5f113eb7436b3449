package screen

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"
)

const (
	// finestBox is the part of the graph's width below which a box is left out. Zooming brings it in.
	finestBox     = 2500
	mostFunctions = 3000
)

// Flame is a call tree in depth-first order, the root first.
type Flame struct {
	Frame
	Kind    Kind `json:"kind"`
	Sampled bool `json:"sampled"`
	// These have an element for each function.
	Functions []string `json:"functions"`
	Modules   []string `json:"modules"`
	Places    []string `json:"places"`
	// These have one for each box. In a comparison Width sums the changes of its stacks, up or down.
	Depth    []int   `json:"depth"`
	Function []int   `json:"function"`
	Width    []int64 `json:"width"`
	Value    []int64 `json:"value"`
	Before   []int64 `json:"before,omitzero"`
	// Matched is what the stacks with a function that the search finds add up to.
	Matched *Fact `json:"matched,omitzero"`
}

// cursor walks one stack, inwards or outwards.
type cursor struct{ stack, next, left int32 }

type box struct {
	function             int32
	width, value, before int64
	cursors              []cursor
}

func (b *box) add(s *stack, c cursor) {
	b.width, b.value, b.before, b.cursors = b.width+magnitude(s.change()), b.value+s.value, b.before+s.before, append(b.cursors, c)
}

// flameMaker divides stacks level by level, so it never visits what is too narrow to see.
type flameMaker struct {
	*stacks
	flame   *Flame
	step    int32
	zoom    []string
	finest  int64
	slots   []int32 // by function: its place among the boxes being made, from 1
	numbers map[int32]int
}

func (q question) flame(m moment) (any, error) {
	s, err := q.stacksAt(m)
	if err != nil {
		return nil, err
	}
	flame := &Flame{Frame: s.Frame, Kind: s.kind, Sampled: s.sampled, Functions: []string{"all of " + s.heap}, Modules: []string{""}, Places: []string{""}}
	maker := &flameMaker{stacks: s, flame: flame, step: -1, slots: make([]int32, len(s.functions)), numbers: map[int32]int{-1: 0}}
	shape, callee := q.params["shape"], q.params["callee"]
	if shape == "callers" && callee == "" && s.Blank == nil {
		flame.Blank = &Blank{Title: "Select a function", Text: "Pick one in the table to see who calls it."}
	}
	if zoom := q.params["zoom"]; zoom != "" {
		maker.zoom = strings.Split(zoom, "\n")
	}
	root := box{function: -1}
	for i := range s.list {
		own := &s.list[i]
		start := len(own.sites) - 1
		for shape == "callers" && start >= own.first && s.functions[s.sites[own.sites[start]].function].name != callee {
			start--
		}
		if shape == "" {
			maker.step = 1
			root.add(own, cursor{int32(i), 0, int32(len(own.sites))})
		} else if start >= own.first {
			root.add(own, cursor{int32(i), int32(start), int32(start - own.first + 1)})
		}
	}
	if len(root.cursors) == 0 && flame.Blank == nil {
		flame.Blank = &Blank{Title: "This function is in none of these stacks", Text: "Pick another in the table."}
	}
	if shape == "callers" {
		flame.Functions[0] = "callers of"
	}
	maker.grow(root, 0)
	if search := q.params["search"]; search != "" {
		flame.Matched = s.matched(root, strings.ToLower(search))
	}
	return flame, nil
}

func (m *flameMaker) emit(b box, depth int) {
	f := m.flame
	number, known := m.numbers[b.function]
	if !known {
		own := m.functions[b.function]
		number, m.numbers[b.function] = len(f.Functions), len(f.Functions)
		f.Functions, f.Modules, f.Places = append(f.Functions, own.name), append(f.Modules, own.module), append(f.Places, own.place)
	}
	f.Depth, f.Function, f.Width, f.Value = append(f.Depth, depth), append(f.Function, number), append(f.Width, b.width), append(f.Value, b.value)
	if m.compares {
		f.Before = append(f.Before, b.before)
	}
}

func (m *flameMaker) grow(parent box, depth int) {
	m.emit(parent, depth)
	var boxes []box
	for _, c := range parent.cursors {
		if c.left == 0 {
			continue
		}
		own := &m.list[c.stack]
		function := m.sites[own.sites[c.next]].function
		if m.slots[function] == 0 {
			boxes = append(boxes, box{function: function})
			m.slots[function] = int32(len(boxes))
		}
		boxes[m.slots[function]-1].add(own, cursor{c.stack, c.next + m.step, c.left - 1})
	}
	for _, b := range boxes {
		m.slots[b.function] = 0
	}
	if depth <= len(m.zoom) {
		m.finest = parent.width / finestBox
	}
	if depth < len(m.zoom) {
		if i := slices.IndexFunc(boxes, func(b box) bool { return m.functions[b.function].name == m.zoom[depth] }); i >= 0 {
			m.grow(boxes[i], depth+1)
			return
		}
		m.zoom = m.zoom[:depth]
	}
	boxes = slices.DeleteFunc(boxes, func(b box) bool { return b.width <= m.finest })
	slices.SortFunc(boxes, func(a, b box) int {
		return cmp.Or(cmp.Compare(b.width, a.width), cmp.Compare(m.functions[a.function].name, m.functions[b.function].name))
	})
	for _, b := range boxes {
		m.grow(b, depth+1)
	}
}

func (s *stacks) matched(root box, search string) *Fact {
	byFunction := make([]bool, len(s.functions))
	for i, function := range s.functions {
		byFunction[i] = strings.Contains(strings.ToLower(function.name), search)
	}
	var sum int64
	for _, c := range root.cursors {
		if own := &s.list[c.stack]; slices.ContainsFunc(own.sites, func(site int32) bool { return byFunction[s.sites[site].function] }) {
			sum += own.change()
		}
	}
	matched := fact(fmt.Sprintf("%.3g%%", 100*float64(sum)/float64(max(root.value, 1))), s.kind, sum)
	if s.compares {
		matched = fact("", s.kind.change(), sum)
	}
	if s.sampled {
		matched.Sign = "~"
	}
	return &matched
}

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
func (q question) functions(m moment) (any, error) {
	s, err := q.stacksAt(m)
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
	sheet := &Sheet{Frame: s.Frame, Heading: "Function", Columns: []Column{
		column("self", "Self", s.kind, "What the function allocated itself"),
		column("total", "Total", s.kind, "What was allocated while it was on the stack"),
	}}
	if s.compares {
		sheet.Columns = changeColumns(s.kind, "What was allocated while it was on the stack,")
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
	if len(order) > mostFunctions {
		sheet.Notes = append(slices.Clone(sheet.Notes), Note{Text: fmt.Sprintf("The table has the first %d of %d functions.", mostFunctions, len(order))})
	}
	rows := map[int32]*Row{}
	for _, id := range order[:min(len(order), mostFunctions)] {
		rows[id] = rowOf(s.functions[id].name, byFunction[id])
		sheet.Rows = append(sheet.Rows, rows[id])
	}
	for id, site := range s.sites {
		if row := rows[site.function]; row != nil && site.place != "" {
			line := rowOf(path.Base(site.place), bySite[id])
			line.Key, line.Tag, row.Children = row.Name+keySeparator+site.place, path.Dir(site.place), append(row.Children, line)
		}
	}
	for _, row := range sheet.Rows {
		sortRows(row.Children)
	}
	sheet.Total = rowOf("All of "+s.heap, all)
	return sheet, nil
}

// keySeparator joins the parts of a row's key, for the page to take apart.
const keySeparator = " ▸ "
