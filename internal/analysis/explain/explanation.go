package explain

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// Explanation holds the values of the default report: the peak, the breakdown of one dump, the heaps and the findings.
type Explanation struct {
	Query
	Summary
	findings.Review
	// Analyzed is the dump that is broken down, and Number its number. It is nil if no
	// dump has the kernel's counters.
	Analyzed *ledger.AnalyzedDump
	Number   int
	// ByProcess and ByKind both sum to the dump's footprint. Their rows are netted.
	ByProcess, ByKind *tree.Sum
	// EstimatedRows has the nodes of both trees whose values come from a walk that is not exact.
	EstimatedRows map[*tree.Sum]bool
	// Counts has the number of objects for the nodes of both trees that are types.
	Counts map[*tree.Sum]int64
	// Before has the values of both trees in the first dump. It is nil if that is not compared.
	Before map[*tree.Sum]int64
	// RowsComparable is false if the two dumps name their rows differently, so that
	// only processes and totals can be compared.
	RowsComparable bool
	// FirstExclusive is from the first dump, which is the one that usually measures it.
	FirstExclusive Exclusive
	Heaps          []calltree.Heap
	// DarkMatter is nil unless providers named their blocks.
	DarkMatter *DarkMatter
}

// Exclusive is the part of a dump's footprint that no process outside the target maps.
type Exclusive struct {
	Bytes     model.Amount
	Footprint int64
	// IsFloor is true if pages that the target's processes share with each other are left out.
	IsFloor bool
}

// ExclusiveOf returns the exclusive part of a dump.
func ExclusiveOf(analyzed *ledger.AnalyzedDump) Exclusive {
	return Exclusive{analyzed.Footprint.Exclusive, analyzed.Footprint.Total, analyzed.Dump.ExclusiveIsFloor}
}

// Explain works out the default report.
func (q Query) Explain() (*Explanation, error) {
	review, err := findings.Examine(q.Recording)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Query: q, Summary: Summarize(q.Recording), Review: *review}
	joined := q
	joined.JoinsHeaps = true
	e.Heaps, err = joined.heapsAtTheirPeaks(calltree.BySize)
	if err != nil {
		return nil, err
	}
	e.DarkMatter, err = q.DarkMatter()
	if n, found := q.dumpToExplain(); found && err == nil {
		err = e.breakDown(n)
	}
	return e, err
}

// breakDown fills the trees from dump n.
func (e *Explanation) breakDown(n int) error {
	now, err := e.Analyze(n)
	if err != nil {
		return err
	}
	e.Analyzed, e.Number = now, n
	e.ByProcess, e.ByKind = &tree.Sum{Name: "by process"}, &tree.Sum{Name: "by kind"}
	labels := e.groupProcesses(e.SelectedProcesses(now))
	e.addLedgers(now, labels, tree.Add)
	e.markEstimates(labels)

	// A launched command starts from nothing, so there growth says nothing new.
	earliest := slices.IndexFunc(e.Dumps, func(t model.Totals) bool { return !t.Partial })
	if earliest >= 0 && earliest < n && len(e.Info.Command) == 0 {
		first, err := e.Analyze(earliest)
		if err != nil {
			return err
		}
		e.Before, e.FirstExclusive = map[*tree.Sum]int64{}, ExclusiveOf(first)
		e.addLedgers(first, labels, func(leaf *tree.Sum, bytes int64) {
			for node := range leaf.Up() {
				e.Before[node] += bytes
			}
		})
		e.RowsComparable = first.Dump.Detail == now.Dump.Detail && dividesMalloc(first) == dividesMalloc(now) &&
			countsTypes(first) == countsTypes(now)
	}
	for _, process := range e.ByProcess.Children {
		rollUp(process, e.Before, e.ByProcess.Value/notablePart)
	}
	e.markTypes(labels)
	tree.SortBySize(e.ByProcess)
	tree.SortBySize(e.ByKind)
	return nil
}

// markEstimates fills EstimatedRows.
func (e *Explanation) markEstimates(labels processLabels) {
	e.EstimatedRows = map[*tree.Sum]bool{}
	for _, process := range e.SelectedProcesses(e.Analyzed) {
		if _, isEstimate := process.Entry(model.CategoryMalloc, model.EstimateEntry); !isEstimate {
			continue
		}
		label, _ := labels(e.Proc(process.Proc))
		for _, path := range []string{model.MallocLive, model.MallocFree, model.MallocMetadata} {
			e.EstimatedRows[e.ByKind.Lookup(strings.Split(path, "/")...)] = true
			e.EstimatedRows[e.ByProcess.Lookup(label, path)] = true
		}
	}
}

// dividesMalloc reports whether a dump tells malloc's live blocks from its free ones.
func dividesMalloc(analyzed *ledger.AnalyzedDump) bool {
	return slices.ContainsFunc(analyzed.Graph.Nodes, func(n ownership.Node) bool { return n.Path == model.MallocLive })
}

// addLedgers calls add with each row of a dump, once for each tree. A process that has no label counts in the root.
func (e *Explanation) addLedgers(analyzed *ledger.AnalyzedDump, labels processLabels, add func(*tree.Sum, int64)) {
	for _, process := range e.SelectedProcesses(analyzed) {
		label, hasLabel := labels(e.Proc(process.Proc))
		for _, row := range process.NettedRows() {
			add(e.ByKind.At(strings.Split(row.Path, "/")...), row.Bytes)
			node := e.ByProcess
			if hasLabel {
				node = node.At(label, strings.TrimSuffix(row.Path, "/"+ledger.Unattributed))
			}
			add(node, row.Bytes)
		}
	}
}
