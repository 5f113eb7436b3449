package viewmodel

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	mostSubsystems = 5
	// foldsOpen is how many processes a table may have and still list those that it folds.
	foldsOpen = 8
)

// subsystemsOf returns the roots of a process's ledger, or of its nodes by effective size.
func subsystemsOf(book *ledger.AnalyzedDump, i int, measured bool) map[string]int64 {
	roots := map[string]int64{}
	if measured {
		for _, row := range book.Rows(i) {
			root, _, _ := strings.Cut(row.Path, "/")
			roots[root] += row.Bytes
		}
		return roots
	}
	first, end := book.Graph.Of(book.Dump.Processes[i].Proc)
	for n := first; n < end; n++ {
		node := &book.Graph.Nodes[n]
		if size, known := table.EffectiveSize(node).Get(); known && node.Parent == ownership.None {
			roots[node.Path] = size
		}
	}
	return roots
}

// member is one process of the table.
type member struct {
	table.Process
	proc       *model.ProcessInfo
	subsystems map[string]int64
	// size is its footprint, or without that what its allocators report.
	size model.Amount
}

// figure is a column of the table of processes.
type figure struct {
	Column
	// sums is false for a figure that counts some pages in several processes.
	sums bool
	of   func(*member) model.Amount
}

func membersOf(f *file, book *ledger.AnalyzedDump) []*member {
	var members []*member
	places := map[*model.ProcessSample]int{}
	for i := range book.Dump.Processes {
		places[&book.Dump.Processes[i]] = i
	}
	for _, process := range table.Processes(book) {
		m := &member{process, f.Proc(process.Proc), subsystemsOf(book, places[process.ProcessSample], book.Census.Total > 0), process.Share.Bytes()}
		if book.Census.Total == 0 {
			m.size = model.Amount{}
			for _, bytes := range m.subsystems {
				m.size = model.Known(m.size.OrZero() + bytes)
			}
		}
		members = append(members, m)
	}
	return members
}

func figuresOf(members []*member, measured bool) []figure {
	kernel := func(name, title, help string, sums bool, of func(*member) model.Amount) figure {
		return figure{Column{Name: name, Title: title, Kind: kindBytes, Help: help, Group: "Kernel"}, sums, of}
	}
	size := kernel("footprint", "Footprint", "Its part of the anonymous, swapped and shared memory and the page tables, from /proc. The parts add up.", true, func(m *member) model.Amount { return m.size })
	size.Opens = (Params{"row": ""})
	if !measured {
		size.Name, size.Title, size.Group, size.Help = "reported", "Reported", "Total", "The sum of the effective sizes that its allocators report"
	}
	figures := []figure{size, {Column: Column{Name: "share", Title: "Share", Kind: kindShare, Help: "Its part of the total", Group: size.Group}}}
	for _, optional := range []figure{
		kernel("pss", "PSS", "Resident pages, each divided among those who map it; files included. From smaps_rollup.", true, func(m *member) model.Amount { return m.Discounted(m.PSS) }),
		kernel("rss", "RSS", "Resident pages, shared ones in full, as ps shows them. They cannot be added up.", false, func(m *member) model.Amount { return m.Discounted(m.RSS) }),
		kernel("swap", "Swap", "Pages in swap, shared ones in full, so they cannot be added up", false, func(m *member) model.Amount { return m.Swap }),
	} {
		if slices.ContainsFunc(members, func(m *member) bool { return optional.of(m).IsKnown() }) {
			optional.Exact = true
			figures = append(figures, optional)
		}
	}
	figures = append(figures, subsystemFigures(members, measured)...)
	if slices.ContainsFunc(members, func(m *member) bool { return m.Share.Discount > 0 }) {
		help := "What observing costs inside the process. It has been taken off the kernel's figures."
		figures = append(figures, figure{Column{Name: "observer", Title: "Overhead", Kind: kindBytes, Help: help, Group: "Observer", Exact: true}, true,
			func(m *member) model.Amount { return model.Known(m.Share.Discount) }})
	}
	return figures
}

// subsystemFigures returns a column for each of the largest subsystems, and one for the rest.
func subsystemFigures(members []*member, measured bool) (figures []figure) {
	totals := map[string]int64{}
	for _, m := range members {
		for name, bytes := range m.subsystems {
			totals[name] += bytes
		}
	}
	all := largestFirst(totals)
	named := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return totals[name] <= 0 })
	if len(named) > mostSubsystems+1 {
		named = named[:mostSubsystems]
	}
	help := "The part of the footprint that the ledger puts under "
	if !measured {
		help = "The effective size of "
	}
	add := func(c Column, includes func(string) bool) {
		c.Kind, c.Group = kindBytes, "Subsystems"
		figures = append(figures, figure{c, true, func(m *member) (sum model.Amount) {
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
		add(Column{Name: "under/" + name, Title: name, Help: help + name, Hue: categoryHue(name), Opens: Params{"row": name}}, func(root string) bool { return root == name })
	}
	if len(named) < len(all) {
		add(Column{Name: "under", Title: "other", Help: help + "all other names", Hue: categoryHue(otherBand), Opens: Params{"row": ""}},
			func(root string) bool { return !slices.Contains(named, root) })
	}
	return figures
}

// processTable makes the rows of one dump.
type processTable struct {
	*file
	figures  []figure
	total    int64
	count    int
	tree     string            // that a row leads to
	children map[int][]*member // by the parent's pid, until they have a row
}

func (t *processTable) row(name string, members []*member, s scope) *Row {
	row := &Row{Name: name, Key: string(s), Cells: make([]any, len(t.figures)), Link: Params{"tab": "breakdown", "process": string(s), "tree": t.tree, "row": "", "search": ""}}
	for _, m := range members {
		row.weight += m.size.OrZero()
		row.Estimated = row.Estimated || m.Share.Estimated
	}
	for i, figure := range t.figures {
		if figure.of == nil || !figure.sums && len(members) > 1 {
			continue
		}
		var sum model.Amount
		for _, m := range members {
			if value, known := figure.of(m).Get(); known {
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

func (t *processTable) single(m *member, depth int) *Row {
	row := t.row(m.proc.Role(), []*member{m}, procScope(m.proc))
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
	row.describe("Process "+strconv.Itoa(m.proc.PID), facts)
	if len(m.proc.Args) > 0 {
		row.describe("Command", []Fact{fact(strings.Join(m.proc.Args, " "), kindText, "")})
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
	members := t.children[pid]
	delete(t.children, pid)
	alike := map[scope][]*member{}
	for _, m := range members {
		if len(t.children[m.proc.PID]) > 0 {
			rows = append(rows, t.single(m, depth))
		} else {
			alike[siblingScope(m.proc)] = append(alike[siblingScope(m.proc)], m)
		}
	}
	for _, s := range slices.Sorted(maps.Keys(alike)) {
		group := alike[s]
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
		fold.Hue, fold.Open = fold.Children[0].Hue, t.count <= foldsOpen
		spread := []string{units.Bytes(fold.Children[len(group)-1].weight), units.Bytes(fold.Children[0].weight)}
		fold.Tag = strings.Join(slices.Compact(spread), " – ") + " each"
		rows = append(rows, fold)
	}
	return sortRows(rows)
}

func (q question) processes(m moment) (any, error) {
	if m.compares {
		return q.compareProcesses(m)
	}
	sheet := &Sheet{Heading: "Process"}
	book, err := q.book(m.at)
	if err != nil {
		return nil, err
	}
	members := membersOf(q.file, book)
	if len(members) == 0 {
		sheet.Blank = noProcesses
		return sheet, nil
	}
	t := &processTable{file: q.file, figures: figuresOf(members, book.Census.Total > 0), count: len(members), tree: nodesTree, children: map[int][]*member{}}
	if book.Census.Total > 0 {
		t.tree = ledgerTree
	}
	present := map[int]bool{}
	for _, member := range members {
		t.children[member.proc.PPID], present[member.proc.PID] = append(t.children[member.proc.PPID], member), true
		t.total += member.size.OrZero()
	}
	// The second turn takes those that lie too deep, or claim to be their own ancestors.
	for _, isRest := range []bool{false, true} {
		for _, pid := range slices.Sorted(maps.Keys(t.children)) {
			if isRest || !present[pid] {
				sheet.Rows = append(sheet.Rows, t.below(pid, 0)...)
			}
		}
	}
	sortRows(sheet.Rows)
	for _, figure := range t.figures {
		sheet.Columns = append(sheet.Columns, figure.Column)
	}
	if len(members) > 1 {
		sheet.Total = t.row("All "+units.Plural(len(members), "process"), members, "")
	}
	if book.Census.Total > 0 {
		context, warnings := q.query(m.at).Remarks(book, m.at)
		sheet.note(true, sentences(warnings)...)
		sheet.note(false, context...)
	}
	return sheet, nil
}

var noProcesses = &Blank{Title: "No process was running", Text: "This dump was taken after the last one had ended. Select an earlier moment."}

// sentences gives the command line's clauses a full stop.
func sentences(clauses []string) (list []string) {
	for _, clause := range clauses {
		list = append(list, strings.TrimSuffix(clause, ".")+".")
	}
	return list
}
