package viewmodel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
)

// changes compares one table, and returns the roles that the parameter "process" picks.
func (q question) changes(frame *Frame, d table.Diff, name string) (*table.Changes, []*diff.Node, error) {
	s := scope(q.params["process"]).role()
	var single *model.ProcessInfo
	for _, proc := range q.Procs {
		if s != "" && !s.isRole() && s.includes(proc) {
			single = proc
		}
	}
	// Between two runs a process is known only by its role.
	if single != nil && q.Before != nil {
		s, single = roleScope(roleOf(single)), nil
	} else if single != nil {
		d.Before.PID, d.After.PID = single.PID, single.PID
	}
	changes, err := d.Changes(name)
	if err != nil {
		return nil, nil, err
	}
	frame.note(true, sentences(changes.Warnings)...)
	roles, choices := changes.Root.Children, []Choice{{"", "All processes"}}
	if single != nil {
		frame.offer("process", string(s), append(choices, Choice{string(s), single.Label()})...)
		return changes, roles, nil
	}
	for _, role := range roles {
		choices = append(choices, Choice{string(roleScope(role.Name)), role.Name})
	}
	if chosen := frame.offer("process", string(s), choices...); chosen != "" {
		roles = slices.DeleteFunc(slices.Clone(roles), func(role *diff.Node) bool { return string(roleScope(role.Name)) != chosen })
	}
	return changes, roles, nil
}

func (q question) diff(m moment) table.Diff {
	return table.Diff{Before: q.earlier.query(m.since), After: q.query(m.at)}
}

func changeColumns(kind Kind, what string) []Column {
	return []Column{
		column("before", "Before", kind, what+" at the earlier moment"),
		column("after", "After", kind, what+" at the later moment"),
		column("change", "Change", kind.change(), "After minus before. Rows are ranked by the largest change beneath them."),
	}
}

func changeRow(node *diff.Node) *Row {
	row := &Row{Name: node.Name, Cells: make([]any, 3), Unit: unitOf(node.Unit), weight: node.Largest}
	for _, side := range diff.Sides {
		if !node.Unknown[side] {
			row.Cells[side] = node.Values[side]
		}
	}
	if node.IsKnown() {
		row.Cells[2] = node.Change()
	} else {
		row.Why = "One side could not be measured."
	}
	if node.Aside {
		row.weight = 0
	}
	return row
}

// merged adds up the trees of some roles by path, and ranks the sum.
func merged(name string, roles []*diff.Node) *diff.Node {
	var add func(sum, node *diff.Node, depth int)
	add = func(sum, node *diff.Node, depth int) {
		sum.Values = [2]int64{sum.Values[0] + node.Values[0], sum.Values[1] + node.Values[1]}
		sum.Unit, sum.Aside = node.Unit, node.Aside
		if depth > 0 {
			sum.Unknown = [2]bool{sum.Unknown[0] || node.Unknown[0], sum.Unknown[1] || node.Unknown[1]}
		}
		for _, child := range node.Children {
			if depth < maxDepth {
				add(sum.Child(child.Name), child, depth+1)
			}
		}
	}
	sum := &diff.Node{Name: name}
	for _, role := range roles {
		add(sum, role, 0)
	}
	return sum.Rank()
}

func changeRows(parent *diff.Node, mergesLone bool) (rows []*Row) {
	for _, node := range parent.Children {
		row := changeRow(node)
		row.Children = changeRows(node, mergesLone)
		if mergesLone {
			row = mergeLone(row)
		}
		if root, _, _ := strings.Cut(node.Name, "/"); parent.Parent == nil && !node.Aside {
			row.Hue = categoryHue(root)
		}
		rows = append(rows, row)
	}
	return rows
}

func (q question) fillChanges(sheet *Sheet, m moment, name, total string) error {
	changes, roles, err := q.changes(&sheet.Frame, q.diff(m), name)
	if err != nil {
		return err
	}
	sum := merged(total, roles)
	sheet.Columns, sheet.Total, sheet.Rows = changeColumns(kindBytes, "Its size"), changeRow(sum), unfold(changeRows(sum, name == "ledger"))
	if !changes.IsComparable() || len(sheet.Rows) == 0 {
		sheet.Blank = nothingToCompare
	}
	return nil
}

var nothingToCompare = &Blank{Title: "There is nothing to compare", Text: "One of the two dumps lacks these figures. Select another range."}

func (q question) compareBreakdown(sheet *Sheet, m moment, showsNodes bool) (any, error) {
	if showsNodes {
		return sheet, q.fillChanges(sheet, m, "nodes", "All allocators, effective size")
	}
	// Dumps of different detail name their rows differently, so two alike say more.
	if detailed, found := q.snap(&Frame{}, m, isDetailed, ""); found && q.earlier.Dumps[m.since].Detail != q.Dumps[m.at].Detail && (detailed.at != detailed.since || q.Before != nil) {
		m, _ = q.snap(&sheet.Frame, m, isDetailed, "the same detail")
	}
	m, _ = q.snap(&sheet.Frame, m, hasProcesses, "processes")
	return sheet, q.fillChanges(sheet, m, "ledger", "Footprint")
}

func (q question) compareProcesses(m moment) (any, error) {
	sheet := &Sheet{Heading: "Role"}
	name, what := "processes", "The footprint of the processes of this role"
	holds := hasProcesses
	if !q.has(hasFootprint) || !q.earlier.has(hasFootprint) {
		name, what, holds = "nodes", "The effective size that their allocators report", hasNodes
	}
	m, _ = q.snap(&sheet.Frame, m, holds, "processes")
	changes, err := q.diff(m).Changes(name)
	if err != nil || !changes.IsComparable() {
		sheet.Blank = nothingToCompare
		return sheet, err
	}
	sheet.note(true, sentences(changes.Warnings)...)
	sheet.Columns, sheet.Total = changeColumns(kindBytes, what), changeRow(changes.Root)
	sheet.Total.Name = "All processes"
	for i := range sheet.Columns {
		sheet.Columns[i].Opens = Params{"row": ""}
	}
	for _, role := range changes.Root.Children {
		row, counts := changeRow(role), changes.Counts[role.Name]
		row.Link = Params{"tab": "breakdown", "process": string(roleScope(role.Name)), "tree": "", "row": "", "search": ""}
		row.Hue = processHue(role.Name)
		switch {
		case counts[diff.Before] == counts[diff.After] && counts[diff.After] > 1:
			row.Tag = fmt.Sprintf("×%d", counts[diff.After])
		case counts[diff.Before] != counts[diff.After]:
			row.Tag = fmt.Sprintf("%d → %d processes", counts[diff.Before], counts[diff.After])
		}
		sheet.Rows = append(sheet.Rows, row)
	}
	return sheet, nil
}
