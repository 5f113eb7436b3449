package viewmodel

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
)

// changes compares one table of the command line, and returns the roles that the parameter "process" picks.
func (r request) changes(panel *Panel, d diff.Comparison, name string) (*diff.Changes, []*diff.Node, error) {
	s := processFilter(r.params["process"]).role()
	var single *model.ProcessInfo
	for _, proc := range r.Procs {
		if s != "" && !s.isRole() && s.includes(proc) {
			single = proc
		}
	}
	// Between two runs a process is known only by its role.
	if single != nil && r.Before != nil {
		s, single = filterForRole(roleOf(single)), nil
	} else if single != nil {
		d.Before.PID, d.After.PID = single.PID, single.PID
	}
	changes, err := d.Changes(name)
	if err != nil {
		return nil, nil, err
	}
	panel.addNotes(true, sentences(changes.Warnings)...)
	roles, choices := changes.Root.Children, []Choice{{"", "All processes"}}
	if single != nil {
		panel.addMenu("process", string(s), append(choices, Choice{string(s), single.Label()})...)
		return changes, roles, nil
	}
	for _, role := range roles {
		choices = append(choices, Choice{string(filterForRole(role.Name)), role.Name})
	}
	if chosen := panel.addMenu("process", string(s), choices...); chosen != "" {
		roles = slices.DeleteFunc(slices.Clone(roles), func(role *diff.Node) bool {
			return string(filterForRole(role.Name)) != chosen
		})
	}
	return changes, roles, nil
}

func (r request) diff(sel selection) diff.Comparison {
	return diff.Comparison{Before: r.earlier.query(sel.since), After: r.query(sel.at)}
}

func changeColumns(kind Kind, what string) []Column {
	return []Column{
		column("before", "Before", kind, what+" at the earlier moment"),
		column("after", "After", kind, what+" at the later moment"),
		column("change", "Change", kind.change(), "After minus before. Rows are ranked by the largest change beneath them."),
	}
}

func changeRow(node *diff.Node) *Row {
	row := &Row{Name: node.Name, Cells: make([]any, 3), Unit: unitOf(node.Value.Unit), weight: node.Value.Largest}
	for _, side := range diff.Sides {
		if !node.Value.Unknown[side] {
			row.Cells[side] = node.Value.Amounts[side]
		}
	}
	if node.Value.IsKnown() {
		row.Cells[2] = node.Value.Change()
	} else {
		row.Why = "One side could not be measured."
	}
	if node.Value.Aside {
		row.weight = 0
	}
	return row
}

// merged adds up the trees of some roles by path, and ranks the sum.
func merged(name string, roles []*diff.Node) *diff.Node {
	var add func(sum, node *diff.Node, depth int)
	add = func(sum, node *diff.Node, depth int) {
		sum.Value.Unit, sum.Value.Aside = node.Value.Unit, node.Value.Aside
		for _, side := range diff.Sides {
			sum.Value.Amounts[side] += node.Value.Amounts[side]
			sum.Value.Unknown[side] = sum.Value.Unknown[side] || depth > 0 && node.Value.Unknown[side]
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
	return diff.Rank(sum)
}

// changeRows returns the rows below a node of a comparison. With mergesLone, a node and its only child share a row.
func changeRows(parent *diff.Node, mergesLone bool) (rows []*Row) {
	for _, node := range parent.Children {
		names, last := node.Chain(func(n *diff.Node) bool { return mergesLone && n.HasLoneChild() })
		row := changeRow(last)
		row.Name, row.Children = strings.Join(names, "/"), changeRows(last, mergesLone)
		if root, _, _ := strings.Cut(node.Name, "/"); parent.Parent == nil && !node.Value.Aside {
			row.Hue = categoryHue(root)
		}
		rows = append(rows, row)
	}
	return rows
}

func (r request) fillChanges(view *TreeTable, sel selection, name, total string) error {
	changes, roles, err := r.changes(&view.Panel, r.diff(sel), name)
	if err != nil {
		return err
	}
	sum := merged(total, roles)
	view.Columns, view.Total = changeColumns(kindBytes, "Its size"), changeRow(sum)
	view.Rows = unfold(changeRows(sum, name == "ledger"))
	if !changes.IsComparable() || len(view.Rows) == 0 {
		view.Empty = nothingToCompare
	}
	return nil
}

var nothingToCompare = &EmptyState{
	Title: "There is nothing to compare", Text: "One of the two dumps lacks this data. Select another range.",
}

func (r request) compareBreakdown(view *TreeTable, sel selection, showsNodes bool) (*TreeTable, error) {
	if showsNodes {
		return view, r.fillChanges(view, sel, "nodes", "All allocators, effective size")
	}
	// Dumps of different detail name their rows differently, so two detailed ones compare better.
	detailed, found := r.snapSelection(&Panel{}, sel, isDetailed, "")
	detailDiffers := r.earlier.Dumps[sel.since].Detail != r.Dumps[sel.at].Detail
	if found && detailDiffers && (detailed.at != detailed.since || r.Before != nil) {
		sel, _ = r.snapSelection(&view.Panel, sel, isDetailed, "the same detail")
	}
	sel, _ = r.snapSelection(&view.Panel, sel, hasProcesses, "processes")
	return view, r.fillChanges(view, sel, "ledger", "Footprint")
}

func (r request) compareProcesses(sel selection) (*TreeTable, error) {
	view := &TreeTable{Heading: "Role"}
	name, what := "processes", "The footprint of the processes of this role"
	filter := hasProcesses
	if !r.has(hasFootprint) || !r.earlier.has(hasFootprint) {
		name, what, filter = "nodes", "The effective size that their allocators report", hasNodes
	}
	sel, _ = r.snapSelection(&view.Panel, sel, filter, "processes")
	changes, err := r.diff(sel).Changes(name)
	if err != nil || !changes.IsComparable() {
		view.Empty = nothingToCompare
		return view, err
	}
	view.addNotes(true, sentences(changes.Warnings)...)
	view.Columns, view.Total = changeColumns(kindBytes, what), changeRow(changes.Root)
	view.Total.Name = "All processes"
	for i := range view.Columns {
		view.Columns[i].Opens = Params{"row": ""}
	}
	for _, role := range changes.Root.Children {
		row, counts := changeRow(role), changes.Counts[role.Name]
		row.Link = newLink("tab", "breakdown", "process", string(filterForRole(role.Name)), "tree", "")
		row.Hue = processHue(role.Name)
		switch {
		case counts[diff.Before] == counts[diff.After] && counts[diff.After] > 1:
			row.Tag = fmt.Sprintf("×%d", counts[diff.After])
		case counts[diff.Before] != counts[diff.After]:
			row.Tag = fmt.Sprintf("%d → %d processes", counts[diff.Before], counts[diff.After])
		}
		view.Rows = append(view.Rows, row)
	}
	return view, nil
}
