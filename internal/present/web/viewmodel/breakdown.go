package viewmodel

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
)

const (
	ledgerTree = "ledger"
	nodesTree  = "nodes"
)

var noBreakdown = &Blank{
	Title: "Nothing divides this memory", Text: "This file has neither the kernel's figures nor an allocator's tree.", Command: "memcensus run -- COMMAND",
}

// offerTrees adds the menu of trees, and reports whether the nodes were chosen.
func (q question) offerTrees(frame *Frame) (showsNodes bool) {
	ledger, nodes := Choice{ledgerTree, "Footprint"}, Choice{nodesTree, "Allocators"}
	choices := []Choice{ledger, nodes}
	switch {
	case !q.has(hasFootprint) || !q.earlier.has(hasFootprint):
		choices = choices[1:]
	case !q.has(hasNodes):
		choices = choices[:1]
	case q.Info.StandIn != "": // an imported file is known by its own trees
		choices = []Choice{nodes, ledger}
	}
	return frame.offer("tree", q.params["tree"], choices...) == nodesTree
}

func (q question) breakdown(m moment) (any, error) {
	sheet := &Sheet{Heading: "Path"}
	showsNodes := q.offerTrees(&sheet.Frame)
	if showsNodes {
		var found bool
		m, found = q.snap(&sheet.Frame, m, hasNodes, "allocators' trees")
		if !found {
			sheet.Blank = noBreakdown
			return sheet, nil
		}
	}
	if m.compares {
		return q.compareBreakdown(sheet, m, showsNodes)
	}
	book, err := q.book(m.at)
	if err != nil {
		return nil, err
	}
	if len(book.Dump.Processes) == 0 {
		sheet.Blank = noProcesses
		return sheet, nil
	}
	if showsNodes {
		q.fillNodes(sheet, book)
	} else {
		q.fillLedger(sheet, book)
	}
	if len(sheet.Rows) == 0 && sheet.Blank == nil {
		sheet.Blank = absentProcess
	}
	if len(q.Dumps) > 2 {
		sheet.Columns = append(sheet.Columns, column("history", "Over time", kindHistory, "Its size over the whole recording, from zero to its own peak"))
	}
	if detailed := q.nearest(m.at, isDetailed); detailed >= 0 && detailed != m.at {
		sheet.Notes = append(sheet.Notes, Note{Text: "A detailed dump names more rows; the nearest is " + q.describe(detailed) + ".", Link: linkTo(detailed)})
	}
	return sheet, nil
}

func (f *file) procsOf(book *ledger.AnalyzedDump) (procs []*model.ProcessInfo) {
	for _, process := range table.Processes(book) {
		procs = append(procs, f.Proc(process.Proc))
	}
	return procs
}

// elements splits a path, no further than a Sheet may nest.
func elements(path string) []string { return strings.SplitN(path, "/", maxDepth) }

func (q question) fillLedger(sheet *Sheet, book *ledger.AnalyzedDump) {
	s := q.offerScopes(&sheet.Frame, q.procsOf(book))
	// The tree's second figure is what is swapped.
	tree := &table.Tree{Name: "Footprint"}
	estimated := false
	for i := range book.Dump.Processes {
		process := &book.Dump.Processes[i]
		if proc := q.Proc(process.Proc); s.includes(proc) {
			for _, row := range book.Rows(i) {
				tree.Add(elements(row.Path), row.Bytes, row.Swapped)
			}
			estimated = estimated || book.Census.Shares[i].Estimated
			if process.Missing != "" && s != "" {
				sheet.note(true, proc.Label()+": "+process.Missing+".")
				sheet.Blank = &Blank{Title: "This process could not be read"}
			}
		}
	}
	sheet.Columns = []Column{
		column("bytes", "Size", kindBytes, "The rows of the ledger. They add up to the footprint exactly, and each byte is in one of them."),
		column("share", "Share", kindShare, "Its part of the footprint"),
	}
	if tree.Before != 0 {
		sheet.Columns = append(sheet.Columns, column("swapped", "Swapped", kindBytes, "The part of its size that is in swap"))
	}
	var rowOf func(*table.Tree) *Row
	rowOf = func(node *table.Tree) *Row {
		cells := []any{node.Value, share(node.Value, tree.Value), node.Before}
		row := &Row{Name: node.Name, Cells: cells[:len(sheet.Columns)], Estimated: estimated, weight: node.Value}
		if meaning := closingRows[node.Name]; meaning != "" {
			row.describe("What this is", []Fact{fact(meaning, kindText, "")})
		}
		for _, child := range node.Children {
			part := mergeLone(rowOf(child))
			switch {
			case node == tree:
				part.Hue = categoryHue(child.Name)
			case child.Name == ledger.Unattributed:
				part.Hue = categoryHue(ledger.Unattributed)
			case node.Name == model.CategoryAnonymous && child.Name[:min(len(child.Name), 1)] != "(":
				part.Hue = categoryHue(child.Name) // not the grey of the rest
			}
			row.Children = append(row.Children, part)
		}
		sortRows(row.Children)
		return row
	}
	sheet.Total = rowOf(tree)
	sheet.Rows, sheet.Total.Children = unfold(sheet.Total.Children), nil
	if len(sheet.Rows) > 0 {
		sheet.Blank = nil
	}
}

var closingRows = map[string]string{
	ledger.Unattributed:     "The kernel counts these bytes, and nobody has said what they are for. The SDK lets a program name them, and `memcensus run --heap` finds their call stacks.",
	ledger.NotResident:      "Providers claim these bytes, but the pages were never touched or have been given back, so they are taken off.",
	ledger.SharedWithOthers: "Other processes map these pages too, as after a fork, and bear this part of them.",
	ledger.Rounding:         "The kernel rounds each mapping's proportional size; this makes the sum exact.",
	ledger.Discounted:       "What observing costs inside the process. It is taken off the footprint.",
}
