package viewmodel

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

const (
	ledgerTree = "ledger"
	nodesTree  = "nodes"
)

var noBreakdown = &EmptyState{
	Title:   "Nothing divides this memory",
	Text:    "This file has neither the kernel's counters nor an allocator's tree.",
	Command: "memcensus run -- COMMAND",
}

// addTreeMenu adds the menu of trees, and reports whether the nodes were chosen.
func (r request) addTreeMenu(panel *Panel) (showsNodes bool) {
	ledger, nodes := Choice{ledgerTree, "Footprint"}, Choice{nodesTree, "Allocators"}
	choices := []Choice{ledger, nodes}
	switch {
	case !r.has(hasFootprint) || !r.earlier.has(hasFootprint):
		choices = choices[1:]
	case !r.has(hasNodes):
		choices = choices[:1]
	case r.Info.StandIn != "": // an imported file is known by its own trees
		choices = []Choice{nodes, ledger}
	}
	return panel.addMenu("tree", r.params["tree"], choices...) == nodesTree
}

func (r request) breakdown(sel selection) (*TreeTable, error) {
	view := &TreeTable{Heading: "Path"}
	showsNodes := r.addTreeMenu(&view.Panel)
	if showsNodes {
		var found bool
		sel, found = r.snapSelection(&view.Panel, sel, hasNodes, "allocators' trees")
		if !found {
			view.Empty = noBreakdown
			return view, nil
		}
	}
	if sel.compares {
		return r.compareBreakdown(view, sel, showsNodes)
	}
	analyzed, err := r.analyzed(sel.at)
	if err != nil {
		return nil, err
	}
	if len(analyzed.Dump.Processes) == 0 {
		view.Empty = noProcesses
		return view, nil
	}
	if showsNodes {
		r.fillNodes(view, analyzed)
	} else {
		r.fillLedger(view, analyzed)
	}
	if len(view.Rows) == 0 && view.Empty == nil {
		view.Empty = absentProcess
	}
	if len(r.Dumps) > 2 {
		view.Columns = append(view.Columns,
			column("history", "Over time", kindHistory, "Its size over the whole recording, from zero to its own peak"))
	}
	if detailed := r.nearest(sel.at, isDetailed); detailed >= 0 && detailed != sel.at {
		view.addLinkNote("A detailed dump names more rows; the nearest is "+r.describe(detailed)+".", detailed)
	}
	return view, nil
}

func (f *file) procsOf(analyzed *ledger.AnalyzedDump) (procs []*model.ProcessInfo) {
	for _, process := range explain.Processes(analyzed) {
		procs = append(procs, f.Proc(process.Proc))
	}
	return procs
}

// ledgerNode is a path of the ledger, summed over the chosen processes.
type ledgerNode = tree.Node[struct{ bytes, swapped int64 }]

func (r request) fillLedger(view *TreeTable, analyzed *ledger.AnalyzedDump) {
	s := r.addProcessMenu(&view.Panel, r.procsOf(analyzed))
	root := &ledgerNode{Name: "Footprint"}
	estimated := false
	for i := range analyzed.Dump.Processes {
		process := &analyzed.Dump.Processes[i]
		if proc := r.Proc(process.Proc); s.includes(proc) {
			for _, row := range analyzed.Rows(i) {
				for node := range root.At(strings.SplitN(row.Path, "/", maxDepth)...).Up() {
					node.Value.bytes += row.Bytes
					node.Value.swapped += row.Swapped
				}
			}
			estimated = estimated || analyzed.Footprint.Shares[i].Estimated
			if process.Missing != "" && s != "" {
				view.addNotes(true, proc.Label()+": "+process.Missing+".")
				view.Empty = &EmptyState{Title: "This process could not be read"}
			}
		}
	}
	view.Columns = []Column{
		column("bytes", "Size", kindBytes,
			"The rows of the ledger. They add up to the footprint exactly, and each byte is in one of them."),
		column("share", "Share", kindShare, "Its part of the footprint"),
	}
	if root.Value.swapped != 0 {
		view.Columns = append(view.Columns, column("swapped", "Swapped", kindBytes, "The part of its size that is in swap"))
	}
	var rowOf func(*ledgerNode) *Row
	rowOf = func(node *ledgerNode) *Row {
		size := node.Value.bytes
		cells := []any{size, share(size, root.Value.bytes), node.Value.swapped}
		row := &Row{Name: node.Name, Cells: cells[:len(view.Columns)], Estimated: estimated, weight: size}
		if meaning := closingRows[node.Name]; meaning != "" {
			row.addSection("What this is", []Fact{fact(meaning, kindText, "")})
		}
		for _, child := range node.Children {
			names, last := child.Chain((*ledgerNode).HasLoneChild)
			part := rowOf(last)
			part.Name, part.Hue = strings.Join(names, "/"), ledgerHue(node, names)
			row.Children = append(row.Children, part)
		}
		sortRows(row.Children)
		return row
	}
	view.Total = rowOf(root)
	view.Rows, view.Total.Children = unfold(view.Total.Children), nil
	if len(view.Rows) > 0 {
		view.Empty = nil
	}
}

// ledgerHue returns the hue of the row that merges some names below parent, or "" if it inherits its hue.
func ledgerHue(parent *ledgerNode, names []string) string {
	isNamedMapping := parent.Name == model.CategoryAnonymous && !strings.HasPrefix(names[0], "(")
	switch {
	case parent.Parent == nil, isNamedMapping:
		return categoryHue(names[0])
	case slices.Contains(names, ledger.Unattributed):
		return categoryHue(ledger.Unattributed)
	}
	return ""
}

// closingRows explains the rows that the ledger adds to make its sum exact.
var closingRows = map[string]string{
	ledger.Unattributed:     "The kernel counts these bytes, and nobody has said what they are for. The SDK lets a program name them, and `memcensus run --heap` finds their call stacks.",
	ledger.NotResident:      "Providers claim these bytes, but the pages were never touched or have been given back, so they are taken off.",
	ledger.SharedWithOthers: "Other processes map these pages too, as after a fork, and bear this part of them.",
	ledger.Rounding:         "The kernel rounds each mapping's proportional size; this makes the sum exact.",
	ledger.Discounted:       "What observing costs inside the process. It is taken off the footprint.",
}
