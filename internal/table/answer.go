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
	Book   *ledger.Book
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
	if a.Heaps, err = q.heapsAtTheirPeaks(); err != nil {
		return nil, err
	}
	if a.DarkMatter, err = q.DarkMatter(); err != nil {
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
	if requests := DescribeRequests(a.Recording); requests != "" {
		a.Context = slices.Insert(a.Context, 0, "Not counted: "+requests+".")
	}
	a.Context = append(a.Context, a.Leaks.Doubts[:min(len(a.Leaks.Doubts), mostReasons)]...)
	return a, a.addWarnings()
}

// dumpToExplain gives up a tenth of the peak for a browser's or a provider's figures.
func (q Query) dumpToExplain() (int, bool) {
	n, found := q.soundestDump()
	if !found {
		return 0, false
	}
	if other, found := q.toldInsteadOf(n); found && q.Dumps[other].Footprint >= q.Dumps[n].Footprint-q.Dumps[n].Footprint/10 {
		return other, true
	}
	return n, true
}

// LedgerWarnings names the dump that the answer explains, if the ledger of the peak says less.
func (q Query) LedgerWarnings() []string {
	largest, _ := q.Dump()
	explained, found := q.dumpToExplain()
	if !found {
		return nil
	}
	shown, other := &q.Dumps[largest], &q.Dumps[explained]
	if shown.Detail >= other.Detail && (shown.HasNodes || !other.HasNodes) {
		return nil
	}
	return []string{fmt.Sprintf("this is the largest dump, of %s; that of %s at %s is divided further (--at %d)",
		units.Bytes(shown.Footprint), units.Bytes(other.Footprint), units.Time(other.Time), explained)}
}

// toldInsteadOf returns the largest detailed dump with nodes, if the peak's dump n has
// none, and if they say more than what malloc holds.
func (q Query) toldInsteadOf(n int) (int, bool) {
	if q.At != AtPeak || q.Dumps[n].HasNodes {
		return 0, false
	}
	picked := q.pick(func(t *model.Totals) (int64, bool) {
		return t.Footprint, t.HasNodes && t.Detail == model.Detailed && !t.Partial
	})
	if len(picked) == 0 {
		return 0, false
	}
	isTold := func(node model.Node) bool {
		root, _, _ := strings.Cut(node.Path, "/")
		return root != model.CategoryMalloc && root != model.CategoryAnonymous && root != model.TracingRoot
	}
	dump, err := q.Load(picked[0])
	return picked[0], err == nil && slices.ContainsFunc(dump.Processes, func(p model.Process) bool { return slices.ContainsFunc(p.Nodes, isTold) })
}

// soundestDump prefers, for the peak, a settled and detailed dump with nobody
// missing, if it is nearly as large as the largest.
func (q Query) soundestDump() (int, bool) {
	picked := q.pick(withProcesses)
	if len(picked) == 0 || q.Dumps[picked[0]].Footprint == 0 {
		return 0, false
	}
	if q.At != AtPeak {
		return picked[0], true
	}
	largest := q.Dumps[picked[0]].Footprint
	// A peak taken while providers were still answering says little, so look further.
	unasked := q.Dumps[picked[0]].Missing > 0 && !q.Dumps[picked[0]].HasNodes
	for _, isGood := range []func(*model.Totals) bool{
		// Only these are not rationed.
		func(t *model.Totals) bool {
			return t.Missing == 0 && (t.Trigger == model.Explicit || t.Trigger == model.AtExit) && t.HasNodes
		},
		func(t *model.Totals) bool { return t.Missing == 0 && t.HasNodes },
		func(t *model.Totals) bool { return t.Missing == 0 },
		func(t *model.Totals) bool { return t.HasNodes },
		func(*model.Totals) bool { return true },
	} {
		better := q.pick(func(t *model.Totals) (int64, bool) {
			near := t.Footprint >= largest-largest/30 || unasked && t.HasNodes && t.Footprint >= largest-largest/10
			return t.Footprint, t.Detail == model.Detailed && t.Settled && !t.Partial && near && isGood(t)
		})
		if len(better) > 0 {
			return better[0], true
		}
	}
	return picked[0], true
}

func (a *Answer) explain(n int) error {
	now, err := a.open(n)
	if err != nil {
		return err
	}
	a.Book, a.Number = now.Book, n
	a.ByProcess, a.ByKind = &Tree{Name: "by process"}, &Tree{Name: "by kind"}
	var procs []*model.Proc
	for _, row := range a.processRows(now) {
		procs = append(procs, row.proc)
	}
	labels := foldLabels(procs, a.likeness)
	a.addLedgers(now, labels, 1, 0)

	// A launched command starts from nothing, so there growth says nothing new.
	first := now
	earliest := slices.IndexFunc(a.Dumps, func(t model.Totals) bool { return !t.Partial })
	if earliest >= 0 && earliest < n && len(a.Info.Command) == 0 {
		if first, err = a.open(earliest); err != nil {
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
func (q Query) likeness(proc *model.Proc) string {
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
