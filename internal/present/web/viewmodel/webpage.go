package viewmodel

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/analysis/diff"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
)

// The columns in the table of a web page's frames.
const (
	frameTotal = iota
	frameShare
	frameOwn
	frameMethod
	framePID
)

func (r request) webPage(sel selection) (*TreeTable, error) {
	view := &TreeTable{Heading: "Frame or worker"}
	sel, found := r.snapSelection(&view.Panel, sel, hasWebPage, "a page")
	if !found {
		view.Empty = &EmptyState{Title: "No page was measured", Command: "memcensus page URL -o page.census"}
		return view, nil
	}
	page, err := r.pageRow(sel.at)
	if err != nil {
		return nil, err
	}
	if sel.compares {
		before, err := r.earlier.pageRow(sel.since)
		if err != nil {
			return nil, err
		}
		sum := &diff.Node{Name: page.Name}
		addFrames(sum, before, diff.Before)
		addFrames(sum, page, diff.After)
		view.Columns = changeColumns(kindBytes, "Its memory with all that it holds")
		view.Total, view.Rows = changeRow(sum), changeRows(diff.Rank(sum), false)
		walk(view.Rows, func(row *Row) { row.Open, row.Hue = true, "" })
		return view, nil
	}
	view.Columns = []Column{
		column("total", "Total", kindBytes, "Its own memory, and that of the frames and workers that it holds"),
		column("share", "Share", kindShare, "Its part of the page"),
		column("bytes", "Own", kindBytes, "What was measured for it alone"),
		column("method", "Method", kindText,
			"api: the browser's own measurement; snapshot: a heap snapshot; isolate: a whole JavaScript heap; pixels: an estimate"),
		column("pid", "Process", kindID, "The pid of the process that it runs in"),
	}
	walk([]*Row{page}, func(row *Row) {
		if row.Cells[frameTotal] != nil {
			row.Cells[frameShare] = share(row.weight, page.weight)
		}
	})
	view.Total, view.Rows = page, page.Children
	page.Children = nil
	return view, nil
}

// addFrames matches frames by their address and their place in the tree.
func addFrames(node *diff.Node, row *Row, side diff.Side) {
	node.Value.Amounts[side] += row.weight
	node.Value.Unknown[side] = node.Value.Unknown[side] || row.Cells[frameTotal] == nil
	for _, child := range row.Children {
		addFrames(node.Child(child.Name), child, side)
	}
}

// pageRow returns the tree of a dump's frames and workers.
func (f *file) pageRow(n int) (*Row, error) {
	dump, err := f.Load(n)
	if err != nil {
		return nil, err
	}
	page := &dump.WebPage
	rows, depths, count := []*Row{{Name: "The whole page", Cells: make([]any, framePID+1)}}, []int{0}, 0
	add := func(parent *Row, name string) *Row {
		count++
		row := &Row{Name: name, Key: strconv.Itoa(count), Cells: make([]any, framePID+1), Open: true}
		parent.Children = append(parent.Children, row)
		return row
	}
	for _, context := range page.Contexts {
		parent := context.Parent
		if parent < 0 || parent >= len(rows) || depths[parent] == maxDepth {
			parent = 0
		}
		row := add(rows[parent], context.URL)
		row.Tag = cmp.Or(prose.WorkerKinds[context.Scope], "frame")
		if context.ContainerID != "" {
			row.Tag += " #" + context.ContainerID
		}
		rows, depths = append(rows, row), append(depths, depths[parent]+1)
	}
	for _, entry := range page.Entries {
		contexts := slices.DeleteFunc(slices.Clone(entry.Contexts), func(number int) bool {
			return page.Context(number) == nil
		})
		row := rows[append(contexts, 0)[0]]
		if len(contexts) == 0 || entry.Type != model.MemoryJavaScript || row.Cells[frameOwn] != nil {
			row = add(row, prose.UnownedMemory(entry.Type))
		}
		row.weight, row.Why, row.Estimated = entry.Bytes.OrZero(), entry.Missing, entry.Method == model.MethodPixels
		row.Cells[frameOwn], row.Cells[frameMethod] = table.Amount(entry.Bytes), table.Optional(entry.Method)
		if entry.Proc != 0 {
			row.Cells[framePID] = f.Proc(entry.Proc).PID
		}
		for _, other := range contexts[min(1, len(contexts)):] {
			rows[other].Why = "It could not be told apart from " + rows[contexts[0]].Name + ", which has the sum."
			rows[other].Cells[frameMethod], rows[other].Cells[framePID] = row.Cells[frameMethod], row.Cells[framePID]
		}
	}
	sumFrames(rows[0])
	return rows[0], nil
}

func sumFrames(row *Row) {
	known := row.Cells[frameOwn] != nil
	for _, child := range row.Children {
		sumFrames(child)
		row.weight, known = row.weight+child.weight, known || child.Cells[frameTotal] != nil
	}
	if known {
		row.Cells[frameTotal] = row.weight
	}
}
