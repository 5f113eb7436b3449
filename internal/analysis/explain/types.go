package explain

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/tree"
)

// markTypes fills Counts, and adds the types that are estimates to EstimatedRows.
func (e *Explanation) markTypes(labels processLabels) {
	e.Counts = map[*tree.Sum]int64{}
	for _, process := range e.SelectedProcesses(e.Analyzed) {
		label, _ := labels(e.Proc(process.Proc))
		for path, count := range ledger.TypeCounts(e.Analyzed.Dump, process.ProcessSample) {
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
		return ledger.TypeCounts(analyzed.Dump, &p) != nil
	})
}
