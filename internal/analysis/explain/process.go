package explain

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/analysis/ownership"
	"github.com/memcensus/memcensus/internal/model"
)

// Process is one process of one dump, with what is derived for it.
type Process struct {
	*model.ProcessSample
	Share *footprint.Share
	// Index is its place in the dump's Processes.
	Index    int
	analyzed *ledger.AnalyzedDump
}

// Processes returns a dump's processes, the largest first.
func Processes(analyzed *ledger.AnalyzedDump) []Process {
	processes := make([]Process, len(analyzed.Dump.Processes))
	for i := range processes {
		processes[i] = Process{&analyzed.Dump.Processes[i], &analyzed.Footprint.Shares[i], i, analyzed}
	}
	slices.SortStableFunc(processes, func(a, b Process) int {
		return cmp.Compare(b.Share.Bytes().OrZero(), a.Share.Bytes().OrZero())
	})
	return processes
}

// Rows returns the process's ledger.
func (p Process) Rows() []ledger.Row { return p.analyzed.Rows(p.Index) }

// NettedRows returns the process's ledger for a summary, with its corrections netted into the other rows.
func (p Process) NettedRows() []ledger.Row { return p.analyzed.NettedRows(p.Index) }

// Discounted returns one of the process's counters without the observer's memory.
func (p Process) Discounted(counter model.Amount) model.Amount {
	return counter.Plus(model.Known(-min(p.Share.Discount, counter.OrZero())))
}

// PrivateFootprint returns anonymous RSS plus swap, as Chromium does. It repeats inherited pages.
func (p Process) PrivateFootprint() model.Amount {
	return p.Discounted(p.RSSAnon.Plus(model.Known(p.Swap.OrZero())))
}

// SharedFootprint returns the process's part of shared memory: by the importance of its
// claims if it reports segments, and otherwise by the kernel's counters.
func (p Process) SharedFootprint() model.Amount {
	if slices.ContainsFunc(p.Nodes, func(n model.Node) bool { return model.Under(n.Path, model.SharedMemoryRoot) }) {
		return model.Known(p.analyzed.Graph.SharedFootprint[p.Proc])
	}
	return p.ifKnown(p.Share.Shared())
}

// Mapped returns the proportional size of the process's mappings in a category.
func (p Process) Mapped(category string) (bytes int64) {
	for i := range p.Maps {
		if p.Maps[i].Category == category {
			bytes += p.Maps[i].PSS
		}
	}
	return bytes
}

func (p Process) ifKnown(bytes int64) model.Amount {
	if !p.Share.Known {
		return model.Amount{}
	}
	return model.Known(bytes)
}

// Gaps lists what could not be measured or was refused, and why.
func (p Process) Gaps() []string {
	var gaps []string
	if p.Missing != "" {
		gaps = append(gaps, p.Missing)
	}
	for _, problem := range p.Problems {
		if problem.IsGap() {
			gaps = append(gaps, problem.Text)
		}
	}
	return append(gaps, p.analyzed.Graph.Problems[p.Proc]...)
}

// SelectedProcesses returns those of a dump's processes that the query selects, the largest first.
func (q Query) SelectedProcesses(analyzed *ledger.AnalyzedDump) []Process {
	return slices.DeleteFunc(Processes(analyzed), func(p Process) bool { return !q.Selects(q.Proc(p.Proc)) })
}

// globalProc stands for the owner of the nodes that belong to no process.
var globalProc = &model.ProcessInfo{Name: model.GlobalRoot}

// ProcOf returns the process that a node belongs to, or a stand-in named "global".
func (q Query) ProcOf(node *ownership.Node) *model.ProcessInfo {
	if node.Proc == 0 {
		return globalProc
	}
	return q.Proc(node.Proc)
}
