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
	places := map[*model.ProcessSample]int{}
	for i := range analyzed.Dump.Processes {
		places[&analyzed.Dump.Processes[i]] = i
	}
	for _, process := range explain.Processes(analyzed) {
		subsystems := subsystemsOf(analyzed, places[process.ProcessSample], measured)
		m := &processEntry{process, f.Proc(process.Proc), subsystems, process.Share.Bytes()}
		if !measured {
			m.size = model.Amount{}
			for _, bytes := range m.subsystems {
				m.size = model.Known(m.size.OrZero() + bytes)
			}
		}
		entries = append(entries, m)
	}
	return entries
}

func metricsOf(entries []*processEntry, measured bool) []metric {
	kernel := func(name, title, help string, sums bool, of func(*processEntry) model.Amount) metric {
		return metric{Column{Name: name, Title: title, Kind: kindBytes, Help: help, Group: "Kernel"}, sums, of}
	}
	size := kernel("footprint", "Footprint",
		"Its part of the anonymous, swapped and shared memory and the page tables, from /proc. The parts add up.",
		true, func(m *processEntry) model.Amount { return m.size })
	size.Opens = Params{"row": ""}
	if !measured {
		size.Name, size.Title, size.Group = "reported", "Reported", "Total"
		size.Help = "The sum of the effective sizes that its allocators report"
	}
	metrics := []metric{size, {Column: Column{Name: "share", Title: "Share", Kind: kindShare,
		Help: "Its part of the total", Group: size.Group}}}
	for _, optional := range []metric{
		kernel("pss", "PSS", "Resident pages, each divided among those who map it; files included. From smaps_rollup.", true,
			func(m *processEntry) model.Amount { return m.Discounted(m.PSS) }),
		kernel("rss", "RSS", "Resident pages, shared ones in full, as ps shows them. They cannot be added up.", false,
			func(m *processEntry) model.Amount { return m.Discounted(m.RSS) }),
		kernel("swap", "Swap", "Pages in swap, shared ones in full, so they cannot be added up", false,
			func(m *processEntry) model.Amount { return m.Swap }),
	} {
		if slices.ContainsFunc(entries, func(m *processEntry) bool { return optional.of(m).IsKnown() }) {
			optional.Exact = true
			metrics = append(metrics, optional)
		}
	}
	metrics = append(metrics, subsystemMetrics(entries, measured)...)
	if slices.ContainsFunc(entries, func(m *processEntry) bool { return m.Share.Discount > 0 }) {
		help := "What observing costs inside the process. It has been taken off the kernel's counters."
		metrics = append(metrics, metric{Column{Name: "observer", Title: "Overhead", Kind: kindBytes, Help: help,
			Group: "Observer", Exact: true}, true,
			func(m *processEntry) model.Amount { return model.Known(m.Share.Discount) }})
	}
	return metrics
}

// subsystemMetrics returns a column for each of the largest subsystems, and one for the rest.
func subsystemMetrics(entries []*processEntry, measured bool) (metrics []metric) {
	totals := map[string]int64{}
	for _, m := range entries {
		for name, bytes := range m.subsystems {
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
		metrics = append(metrics, metric{c, true, func(m *processEntry) (sum model.Amount) {
			for name, bytes := range m.subsystems {
				if includes(name) {
					sum = model.Known(sum.OrZero() + bytes)
				}
			}
			if measured && m.size.IsKnown() {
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
	for _, m := range entries {
		row.weight += m.size.OrZero()
		row.Estimated = row.Estimated || m.Share.Estimated
	}
	for i, metric := range t.metrics {
		if metric.of == nil || !metric.sums && len(entries) > 1 {
			continue
		}
		var sum model.Amount
		for _, m := range entries {
			if value, known := metric.of(m).Get(); known {
				sum = model.Known(sum.OrZero() + value)
			}
		}
		row.Cells[i] = table.Amount(sum)
	}
	if row.Cells[0] != nil {
		row.Cells[1] = share(row.weight, t.total)
	}
	return row
}

func (t *processTable) single(m *processEntry, depth int) *Row {
	row := t.row(m.proc.Role(), []*processEntry{m}, filterForProcess(m.proc))
	row.Hue, row.Why = processHue(t.bandOf(m.proc)), strings.Join(m.Gaps(), "; ")
	row.Tag = strings.Join(append([]string{strconv.Itoa(m.proc.PID)}, m.proc.Labels...), " · ")
	facts := []Fact{
		fact("Started", kindSeconds, seconds(m.proc.Start)),
		fact("Threads", kindCount, table.Amount(m.ThreadCount)),
		fact("Private footprint", kindBytes, table.Amount(m.PrivateFootprint())),
		fact("Shared footprint", kindBytes, table.Amount(m.SharedFootprint())),
		fact("USS", kindBytes, table.Amount(m.Discounted(m.PrivateClean.Plus(m.PrivateDirty)))),
		fact("Peak RSS", kindBytes, table.Amount(m.Discounted(m.PeakRSS))),
		fact("File-backed", kindBytes, table.Amount(m.PSSFile)),
	}
	row.addSection("Process "+strconv.Itoa(m.proc.PID), facts)
	if len(m.proc.Args) > 0 {
		row.addSection("Command", []Fact{fact(strings.Join(m.proc.Args, " "), kindText, "")})
	}
	if depth < maxDepth {
		row.Children, row.Open = t.below(m.proc.PID, depth+1), true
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
	for _, m := range entries {
		if len(t.children[m.proc.PID]) > 0 {
			rows = append(rows, t.single(m, depth))
		} else {
			siblings[filterForSiblings(m.proc)] = append(siblings[filterForSiblings(m.proc)], m)
		}
	}
	for _, s := range slices.Sorted(maps.Keys(siblings)) {
		group := siblings[s]
		if len(group) == 1 {
			rows = append(rows, t.single(group[0], depth))
			continue
		}
		fold := t.row(several(group[0].proc.Role(), len(group)), group, s)
		for _, m := range group {
			child := t.single(m, depth+1)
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

func (r request) processes(m selection) (*TreeTable, error) {
	if m.compares {
		return r.compareProcesses(m)
	}
	view := &TreeTable{Heading: "Process"}
	analyzed, err := r.analyzed(m.at)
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
	for _, isRest := range []bool{false, true} {
		for _, pid := range slices.Sorted(maps.Keys(t.children)) {
			if isRest || !present[pid] {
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
		context, warnings := prose.Remarks(r.query(m.at), analyzed, m.at)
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
