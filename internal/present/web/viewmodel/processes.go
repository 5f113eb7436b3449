package viewmodel

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	maxSubsystems = 5
	// Groups of like processes start unfolded in a table of at most maxUnfolded processes.
	maxUnfolded = 8
)

// subsystemsOf returns the roots of a process's ledger, or of its nodes by effective size.
func subsystemsOf(analyzed *ledger.AnalyzedDump, i int, measured bool) map[string]int64 {
	roots := map[string]int64{}
	if measured {
		for _, row := range analyzed.Rows(i) {
			root, _, _ := strings.Cut(row.Path, "/")
			roots[root] += row.Bytes
		}
		return roots
	}
	first, end := analyzed.Graph.Of(analyzed.Dump.Processes[i].Proc)
	for n := first; n < end; n++ {
		node := &analyzed.Graph.Nodes[n]
		if size, known := explain.EffectiveSize(node).Get(); known && node.Parent == ownership.None {
			roots[node.Path] = size
		}
	}
	return roots
}

// processEntry is one process of a dump, with the sizes that the table of processes shows.
type processEntry struct {
	explain.Process
	proc       *model.ProcessInfo
	subsystems map[string]int64
	// size is its footprint, or without that what its allocators report.
	size model.Amount
}

// metric is a column of the table of processes.
type metric struct {
	Column
	// sums is false for a metric that counts some pages in several processes.
	sums bool
	of   func(*processEntry) model.Amount
}

func entriesOf(f *file, analyzed *ledger.AnalyzedDump) []*processEntry {
	var entries []*processEntry
	measured := analyzed.Footprint.Total > 0
	for _, process := range explain.Processes(analyzed) {
		subsystems := subsystemsOf(analyzed, process.Index, measured)
		e := &processEntry{process, f.Proc(process.Proc), subsystems, process.Share.Bytes()}
		if !measured {
			e.size = model.Amount{}
			for _, bytes := range e.subsystems {
				e.size.Add(bytes)
			}
		}
		entries = append(entries, e)
	}
	return entries
}

func metricsOf(entries []*processEntry, measured bool) []metric {
	kernel := func(name, title, help string, sums bool, of func(*processEntry) model.Amount) metric {
		return metric{Column{Name: name, Title: title, Kind: kindBytes, Help: help, Group: "Kernel"}, sums, of}
	}
	size := kernel("footprint", "Footprint",
		"Its part of the anonymous, swapped and shared memory and the page tables, from /proc. The parts add up.",
		true, func(e *processEntry) model.Amount { return e.size })
	size.Opens = Params{"row": ""}
	if !measured {
		size.Name, size.Title, size.Group = "reported", "Reported", "Total"
		size.Help = "The sum of the effective sizes that its allocators report"
	}
	metrics := []metric{size, {Column: Column{Name: "share", Title: "Share", Kind: kindShare,
		Help: "Its part of the total", Group: size.Group}}}
	for _, optional := range []metric{
		kernel("pss", "PSS", "Resident pages, each divided among those who map it; files included. From smaps_rollup.", true,
			func(e *processEntry) model.Amount { return e.Discounted(e.PSS) }),
		kernel("rss", "RSS", "Resident pages, shared ones in full, as ps shows them. They cannot be added up.", false,
			func(e *processEntry) model.Amount { return e.Discounted(e.RSS) }),
		kernel("swap", "Swap", "Pages in swap, shared ones in full, so they cannot be added up", false,
			func(e *processEntry) model.Amount { return e.Swap }),
	} {
		if slices.ContainsFunc(entries, func(e *processEntry) bool { return optional.of(e).IsKnown() }) {
			optional.Exact = true
			metrics = append(metrics, optional)
		}
	}
	metrics = append(metrics, subsystemMetrics(entries, measured)...)
	if slices.ContainsFunc(entries, func(e *processEntry) bool { return e.Share.Discount > 0 }) {
		help := "What observing costs inside the process. It has been taken off the kernel's counters."
		metrics = append(metrics, metric{Column{Name: "observer", Title: "Overhead", Kind: kindBytes, Help: help,
			Group: "Observer", Exact: true}, true,
			func(e *processEntry) model.Amount { return model.Known(e.Share.Discount) }})
	}
	return metrics
}

// subsystemMetrics returns a column for each of the largest subsystems, and one for the rest.
func subsystemMetrics(entries []*processEntry, measured bool) (metrics []metric) {
	totals := map[string]int64{}
	for _, e := range entries {
		for name, bytes := range e.subsystems {
			totals[name] += bytes
		}
	}
	all := largestFirst(totals)
	named := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return totals[name] <= 0 })
	if len(named) > maxSubsystems+1 {
		named = named[:maxSubsystems]
	}
	help := "The part of the footprint that the ledger puts under "
	if !measured {
		help = "The effective size of "
	}
	add := func(c Column, includes func(string) bool) {
		c.Kind, c.Group = kindBytes, "Subsystems"
		metrics = append(metrics, metric{c, true, func(e *processEntry) (sum model.Amount) {
			for name, bytes := range e.subsystems {
				if includes(name) {
					sum.Add(bytes)
				}
			}
			if measured && e.size.IsKnown() {
				return model.Known(sum.OrZero())
			}
			return sum
		}})
	}
	for _, name := range named {
		add(Column{Name: "under/" + name, Title: name, Help: help + name, Hue: categoryHue(name), Opens: Params{"row": name}},
			func(root string) bool { return root == name })
	}
	if len(named) < len(all) {
		add(Column{Name: "under", Title: "other", Help: help + "all other names", Hue: categoryHue(otherBand),
			Opens: Params{"row": ""}},
			func(root string) bool { return !slices.Contains(named, root) })
	}
	return metrics
}

// processTable makes the rows of one dump.
type processTable struct {
	*file
	metrics  []metric
	total    int64
	count    int
	tree     string                  // that a row leads to
	children map[int][]*processEntry // by the parent's pid, until they have a row
}

func (t *processTable) row(name string, entries []*processEntry, s processFilter) *Row {
	row := &Row{Name: name, Key: string(s), Cells: make([]any, len(t.metrics)),
		Link: newLink("tab", "breakdown", "process", string(s), "tree", t.tree)}
	for _, e := range entries {
		row.weight += e.size.OrZero()
		row.Estimated = row.Estimated || e.Share.Estimated
	}
	for i, metric := range t.metrics {
		if metric.of == nil || !metric.sums && len(entries) > 1 {
			continue
		}
		var sum model.Amount
		for _, e := range entries {
			addKnown(&sum, metric.of(e))
		}
		row.Cells[i] = table.Amount(sum)
	}
	if row.Cells[0] != nil {
		row.Cells[1] = share(row.weight, t.total)
	}
	return row
}

func (t *processTable) single(e *processEntry, depth int) *Row {
	row := t.row(e.proc.Role(), []*processEntry{e}, filterForProcess(e.proc))
	row.Hue, row.Why = processHue(t.bandOf(e.proc)), strings.Join(e.Gaps(), "; ")
	row.Tag = strings.Join(append([]string{strconv.Itoa(e.proc.PID)}, e.proc.Labels...), " · ")
	facts := []Fact{
		fact("Started", kindSeconds, seconds(e.proc.Start)),
		fact("Threads", kindCount, table.Amount(e.ThreadCount)),
		fact("Private footprint", kindBytes, table.Amount(e.PrivateFootprint())),
		fact("Shared footprint", kindBytes, table.Amount(e.SharedFootprint())),
		fact("USS", kindBytes, table.Amount(e.Discounted(e.PrivateClean.Plus(e.PrivateDirty)))),
		fact("Peak RSS", kindBytes, table.Amount(e.Discounted(e.PeakRSS))),
		fact("File-backed", kindBytes, table.Amount(e.PSSFile)),
	}
	row.addSection("Process "+strconv.Itoa(e.proc.PID), facts)
	if len(e.proc.Args) > 0 {
		row.addSection("Command", []Fact{fact(strings.Join(e.proc.Args, " "), kindText, "")})
	}
	if depth < maxDepth {
		row.Children, row.Open = t.below(e.proc.PID, depth+1), true
	}
	for _, child := range row.Children {
		row.weight += child.weight
	}
	return row
}

// below returns the rows of a process's children. Those of one role that have no children themselves fold into one.
func (t *processTable) below(pid, depth int) (rows []*Row) {
	entries := t.children[pid]
	delete(t.children, pid)
	siblings := map[processFilter][]*processEntry{}
	for _, e := range entries {
		if len(t.children[e.proc.PID]) > 0 {
			rows = append(rows, t.single(e, depth))
		} else {
			siblings[filterForSiblings(e.proc)] = append(siblings[filterForSiblings(e.proc)], e)
		}
	}
	for _, s := range slices.Sorted(maps.Keys(siblings)) {
		group := siblings[s]
		if len(group) == 1 {
			rows = append(rows, t.single(group[0], depth))
			continue
		}
		fold := t.row(several(group[0].proc.Role(), len(group)), group, s)
		for _, e := range group {
			child := t.single(e, depth+1)
			fold.Children = append(fold.Children, child)
			if child.Why != "" {
				fold.Why = "Some of these have gaps; unfold the row to see them."
			}
		}
		sortRows(fold.Children)
		fold.Hue, fold.Open = fold.Children[0].Hue, t.count <= maxUnfolded
		spread := []string{units.Bytes(fold.Children[len(group)-1].weight), units.Bytes(fold.Children[0].weight)}
		fold.Tag = strings.Join(slices.Compact(spread), " – ") + " each"
		rows = append(rows, fold)
	}
	return sortRows(rows)
}

func (r request) processes(sel selection) (*TreeTable, error) {
	if sel.compares {
		return r.compareProcesses(sel)
	}
	view := &TreeTable{Heading: "Process"}
	analyzed, err := r.analyzed(sel.at)
	if err != nil {
		return nil, err
	}
	entries := entriesOf(r.file, analyzed)
	if len(entries) == 0 {
		view.Empty = noProcesses
		return view, nil
	}
	measured := analyzed.Footprint.Total > 0
	t := &processTable{file: r.file, metrics: metricsOf(entries, measured), count: len(entries), tree: nodesTree}
	t.children = map[int][]*processEntry{}
	if measured {
		t.tree = ledgerTree
	}
	present := map[int]bool{}
	for _, entry := range entries {
		t.children[entry.proc.PPID], present[entry.proc.PID] = append(t.children[entry.proc.PPID], entry), true
		t.total += entry.size.OrZero()
	}
	// The second pass takes those that lie too deep, or claim to be their own ancestors.
	for _, isSecondPass := range []bool{false, true} {
		for _, pid := range slices.Sorted(maps.Keys(t.children)) {
			if isSecondPass || !present[pid] {
				view.Rows = append(view.Rows, t.below(pid, 0)...)
			}
		}
	}
	sortRows(view.Rows)
	for _, metric := range t.metrics {
		view.Columns = append(view.Columns, metric.Column)
	}
	if len(entries) > 1 {
		view.Total = t.row("All "+units.Plural(len(entries), "process"), entries, "")
	}
	if measured {
		context, warnings := prose.DescribeDump(r.query(sel.at), analyzed, sel.at)
		view.addNotes(true, sentences(warnings)...)
		view.addNotes(false, context...)
	}
	return view, nil
}

var noProcesses = &EmptyState{
	Title: "No process was running", Text: "This dump was taken after the last one had ended. Select an earlier moment.",
}

// sentences ends each of the command line's clauses with a full stop.
func sentences(clauses []string) (list []string) {
	for _, clause := range clauses {
		list = append(list, strings.TrimSuffix(clause, ".")+".")
	}
	return list
}
