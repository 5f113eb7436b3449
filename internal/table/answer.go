package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/findings"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Answer is what a report says when no table is asked for.
type Answer struct {
	Query
	Summary
	// Book is the dump that is broken down, and Number its number. It is nil if no
	// dump has the kernel's figures.
	Book   *ledger.AnalyzedDump
	Number int
	// ByProcess and ByKind both sum to the dump's footprint.
	ByProcess, ByKind *Tree
	// HasBefore is true if the trees have the values of the first dump too.
	HasBefore bool
	// RowsComparable is false if the two dumps name their rows differently, so that
	// only processes and totals can be compared.
	RowsComparable bool
	Heaps          []Heap
	// TriedHeap is true if --heap was on, even if the profiler stood aside.
	TriedHeap bool
	// DarkMatter is nil unless providers named their blocks.
	DarkMatter *DarkMatter
	findings.Review
	// IsAndroid is true if Android's own categories are known.
	IsAndroid bool
	// Context puts the footprint beside other figures.
	Context []string
	// Warnings say what is missing or uncertain.
	Warnings []string
}

// Answer gathers the default report.
func (q Query) Answer() (*Answer, error) {
	a := &Answer{Query: q, Summary: Summarize(q.Recording)}
	review, err := findings.Examine(q.Recording)
	if err != nil {
		return nil, err
	}
	a.Review = *review
	a.Heaps, err = q.heapsAtTheirPeaks()
	if err != nil {
		return nil, err
	}
	a.DarkMatter, err = q.DarkMatter()
	if err != nil {
		return nil, err
	}

	if n, ok := q.dumpToExplain(); ok {
		if err := a.explain(n); err != nil {
			return nil, err
		}
		if other, found := q.toldInsteadOf(n); found {
			a.Context = append(a.Context, fmt.Sprintf("The programs' own figures are not in this dump, but in that of %s at %s (--at %d).",
				units.Bytes(q.Dumps[other].Footprint), units.Time(q.Dumps[other].Time), other))
		}
	}
	a.sayUnseenPeak()
	if requests := DescribeRequests(a.Recording); requests != "" {
		a.Context = slices.Insert(a.Context, 0, "Not counted: "+requests+".")
	}
	a.Context = append(a.Context, a.Leaks.Verdict()...)
	return a, a.addWarnings()
}

func (a *Answer) explain(n int) error {
	now, err := a.open(n)
	if err != nil {
		return err
	}
	a.Book, a.Number = now.AnalyzedDump, n
	a.ByProcess, a.ByKind = &Tree{Name: "by process"}, &Tree{Name: "by kind"}
	var procs []*model.ProcessInfo
	for _, row := range a.processRows(now) {
		procs = append(procs, row.proc)
	}
	labels := foldLabels(procs, a.likeness)
	a.addLedgers(now, labels, 1, 0)

	// A launched command starts from nothing, so there growth says nothing new.
	first := now
	earliest := slices.IndexFunc(a.Dumps, func(t model.Totals) bool { return !t.Partial })
	if earliest >= 0 && earliest < n && len(a.Info.Command) == 0 {
		first, err = a.open(earliest)
		if err != nil {
			return err
		}
		a.addLedgers(first, labels, 0, 1)
		a.HasBefore, a.RowsComparable = true, first.Dump.Detail == now.Dump.Detail && dividesMalloc(first) == dividesMalloc(now)
	}
	for _, process := range a.ByProcess.Children {
		process.rollUp(a.ByProcess.Value / 33)
	}
	a.ByProcess.Sort()
	a.ByKind.Sort()
	a.addContext(first)
	return nil
}

func dividesMalloc(p page) bool {
	return slices.ContainsFunc(p.Graph.Nodes, func(n ownership.Node) bool { return n.Path == liveMalloc })
}

// likeness is the same for processes that are folded into one line. A server and
// the workers that it forks have one name, but are not alike.
func (q Query) likeness(proc *model.ProcessInfo) string {
	if len(proc.Labels) > 0 {
		return proc.Role() + "\x00" + proc.Labels[0]
	}
	if parent := q.Procs[proc.Parent]; parent != nil && parent.Role() == proc.Role() {
		return proc.Role() + "\x00child"
	}
	return proc.Role()
}

// addLedgers adds a dump's rows to the trees, as their values or as their earlier ones.
func (a *Answer) addLedgers(p page, labels map[string]string, asValue, asBefore int64) {
	for _, process := range a.processRows(p) {
		for _, row := range p.Rows(process.index) {
			path := strings.Split(row.Path, "/")
			a.ByKind.Add(path, asValue*row.Bytes, asBefore*row.Bytes)
			if label, ok := labels[a.likeness(process.proc)]; ok {
				a.ByProcess.Add([]string{label, strings.TrimSuffix(row.Path, "/"+ledger.Unattributed)}, asValue*row.Bytes, asBefore*row.Bytes)
			} else {
				a.ByProcess.Before += row.Bytes
			}
		}
	}
}
