package viewmodel

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
)

// maxLinks bounds each list in a node's details.
const maxLinks = 8

// branch holds the nodes at one path, of one process or of several.
type branch = tree.Node[[]ownership.Index]

// nodeTable makes the rows of the allocators' trees.
type nodeTable struct {
	*file
	graph *ownership.Graph
	total int64
	// heaps holds the declarations of each process.
	heaps map[model.ProcessID]model.Heaps
	// globals groups the nodes that processes share. It is no node itself, and its value is the roots below it.
	globals *branch
}

func (r request) fillNodes(view *TreeTable, analyzed *ledger.AnalyzedDump) {
	t := &nodeTable{file: r.file, graph: analyzed.Graph, globals: &branch{Name: model.GlobalRoot}}
	t.heaps = map[model.ProcessID]model.Heaps{}
	for _, process := range explain.Processes(analyzed) {
		t.heaps[process.Proc] = analyzed.Dump.HeapsOf(process.ProcessSample)
	}
	procs := slices.DeleteFunc(append(r.procsOf(analyzed), globalProc), func(proc *model.ProcessInfo) bool {
		first, end := t.graph.Of(proc.ID)
		return first == end
	})
	s := r.addProcessMenu(&view.Panel, procs)
	root := &branch{}
	for _, proc := range procs {
		if !s.includes(proc) {
			continue
		}
		first, end := t.graph.Of(proc.ID)
		branches := make([]*branch, end-first) // by node
		for n := first; n < end; n++ {
			node, parent, name := &t.graph.Nodes[n], root, t.graph.Nodes[n].Path
			if node.Parent == ownership.None {
				t.total += explain.EffectiveSize(node).OrZero()
				if proc == globalProc {
					parent, name = t.globals, strings.TrimPrefix(name, model.GlobalRoot+"/")
					parent.Value = append(parent.Value, n)
				}
			} else {
				above := t.graph.Nodes[node.Parent].Path
				parent, name = branches[node.Parent-first], strings.TrimPrefix(name[len(above):], "/")
			}
			own := parent.Child(name)
			own.Value, branches[n-first] = append(own.Value, n), own
		}
		if s != "" {
			view.addNotes(true, sentences(t.graph.Problems[proc.ID])...)
		}
	}
	if len(t.globals.Value) > 0 {
		root.Children = append(root.Children, t.globals)
	}
	view.Columns = []Column{
		column("size", "Size", kindBytes,
			"What the node covers, as its provider reports it. Several nodes may cover the same bytes."),
		column("effective_size", "Effective size", kindBytes,
			"What it is charged once every byte has one owner. These add up; a tree that only slices memory anew has none."),
		column("share", "Share", kindShare, "Its part of all effective sizes"),
	}
	view.Total = &Row{Name: "All allocators", Cells: []any{nil, t.total, share(t.total, t.total)}}
	view.Rows = unfold(t.rows(root, 0))
}

func (t *nodeTable) rows(parent *branch, depth int) (rows []*Row) {
	if depth == maxDepth {
		return nil
	}
	for _, b := range parent.Children {
		first := &t.graph.Nodes[b.Value[0]]
		var size, effective model.Amount
		for _, n := range b.Value {
			if node := &t.graph.Nodes[n]; node.Size.IsKnown() {
				addKnown(&size, node.Size)
				addKnown(&effective, explain.EffectiveSize(node))
			}
		}
		row := &Row{Name: b.Name, Unit: unitOf(first.Unit), Children: t.rows(b, depth+1), weight: effective.Or(size).OrZero()}
		row.Cells = []any{table.Amount(size), table.Amount(effective), nil}
		if first.Unit == model.UnitPercent && len(b.Value) > 1 {
			row.Cells[0], row.Why = nil, "Percentages of several processes cannot be added up; pick one process."
		}
		switch {
		case effective.IsKnown():
			row.Cells[2] = share(row.weight, t.total)
		case depth == 0:
			row.weight = -1
		}
		if size.OrZero() < 0 && row.Unit == "" {
			row.Why = "This size is impossible: providers reported more than there is, or some of it twice."
		}
		if depth == 0 && effective.IsKnown() {
			row.Hue = categoryHue(b.Name)
		} else if b.Name == ownership.Unspecified || t.heaps[first.Proc].RoleOf(first.Path) == model.RoleUnclassified {
			row.Hue = categoryHue(ledger.Unattributed)
		}
		if b != t.globals {
			t.addDetails(row, b.Value)
		}
		rows = append(rows, row)
	}
	return sortRows(rows)
}

func unitOf(unit string) string {
	switch unit {
	case model.UnitBytes:
		return ""
	case model.UnitPercent:
		return "percent"
	}
	return unit
}

// link returns a fact that leads to the row of a node.
func (t *nodeTable) link(n ownership.Index, bytes any) Fact {
	node := &t.graph.Nodes[n]
	proc := t.proc(node.Proc)
	return Fact{Label: node.Path, Kind: kindBytes, Value: bytes, Note: labelOf(proc),
		Link: newLink("process", string(filterForProcess(proc)), "row", node.Path)}
}

func (t *nodeTable) addDetails(row *Row, nodes []ownership.Index) {
	first := &t.graph.Nodes[nodes[0]]
	if first.Reported != nil && first.Reported.Description != "" {
		row.addSection("Description", []Fact{fact(first.Reported.Description, kindText, "")})
	}
	if len(nodes) > 1 {
		slices.SortStableFunc(nodes, func(a, b ownership.Index) int {
			return cmp.Compare(t.graph.Nodes[b].Size.OrZero(), t.graph.Nodes[a].Size.OrZero())
		})
		var parts []Fact
		for _, n := range nodes[:min(len(nodes), maxLinks)] {
			proc := t.proc(t.graph.Nodes[n].Proc)
			part := fact(labelOf(proc), kindBytes, table.Amount(t.graph.Nodes[n].Size))
			part.Link = Params{"process": string(filterForProcess(proc))}
			if row.Unit != "" {
				part.Kind = kindCount
			}
			parts = append(parts, part)
		}
		row.addSection(fmt.Sprintf("In %d processes", len(nodes)), parts)
		return
	}

	var entries []Fact
	for _, entry := range first.Entries {
		switch {
		case entry.IsText:
			entries = append(entries, fact(entry.Name, kindText, entry.Text))
		case entry.Unit == model.UnitBytes:
			entries = append(entries, fact(entry.Name, kindBytes, entry.Number))
		default:
			entries = append(entries, fact(entry.Name, kindCount, entry.Number))
		}
	}
	row.addSection("Entries", entries)
	if block := first.Owns; block != ownership.None {
		row.addSection("Owns the block", []Fact{t.link(block, table.Amount(t.graph.Nodes[block].Size))})
		if len(t.graph.Owners(block)) > 1 {
			row.addSection("That block is split among", t.split(block))
		}
	}
	row.addSection("Owned by", t.split(nodes[0]))
}

// split lists the owners of a shared block and the bytes that each is charged, in order of precedence.
func (t *nodeTable) split(block ownership.Index) (facts []Fact) {
	owners := len(t.graph.Owners(block))
	// A block with a great many owners would otherwise be listed in full for each of them.
	const maxOwners = 1000
	if owners > maxOwners {
		return []Fact{fact("Owners, which the table “owners” lists", kindCount, owners)}
	}
	for _, portion := range t.graph.Split(block)[:min(owners, maxLinks)] {
		link := t.link(portion.Owner, int64(min(math.Round(portion.Bytes), 1<<62)))
		link.Note += fmt.Sprintf(" · importance %d", portion.Importance)
		facts = append(facts, link)
	}
	if owners > maxLinks {
		facts = append(facts, fact("More owners, which the table “owners” lists", kindCount, owners-maxLinks))
	}
	return facts
}
