package explain

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// TypeCounts returns the number of objects of each type that a process has, by the path of its ledger row.
func TypeCounts(dump *model.Dump, process *model.ProcessSample) (counts map[string]int64) {
	heaps := dump.HeapsOf(process)
	for i := range process.Nodes {
		node := &process.Nodes[i]
		for _, entry := range node.Entries {
			if entry.Name == model.CountEntry && heaps.Of(node.Path).HasCycleCollector() {
				if counts == nil {
					counts = map[string]int64{}
				}
				counts[node.Path] += entry.Number
			}
		}
	}
	return counts
}

// markTypes fills Counts, and adds the types that are estimates to EstimatedRows.
func (e *Explanation) markTypes(labels processLabels) {
	e.Counts = map[*tree.Sum]int64{}
	for _, process := range e.SelectedProcesses(e.Analyzed) {
		label, _ := labels(e.Proc(process.Proc))
		for path, count := range TypeCounts(e.Analyzed.Dump, process.ProcessSample) {
			isEstimate := process.WhyInexact(model.RootOf(path)) != ""
			for _, node := range []*tree.Sum{e.ByKind.Lookup(strings.Split(path, "/")...), e.ByProcess.Lookup(label, path)} {
				if node != nil {
					e.Counts[node] += count
					e.EstimatedRows[node] = e.EstimatedRows[node] || isEstimate
				}
			}
		}
	}
}

// countsTypes reports whether some process of a dump has its objects counted by type.
func countsTypes(analyzed *ledger.AnalyzedDump) bool {
	return slices.ContainsFunc(analyzed.Dump.Processes, func(p model.ProcessSample) bool {
		return TypeCounts(analyzed.Dump, &p) != nil
	})
}
