package ownership

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// sizeBudget is the most that the sizes in one report may add up to. It is
// beyond any machine, and leaves room to add several reports.
const sizeBudget = 1 << 60

// report holds the nodes and the edges of one process.
type report struct {
	proc  model.ProcessID
	nodes []model.Node
	edges []model.Edge
	// placed has the place in the graph of each of nodes, or None.
	placed []Index
	traced bool // it has a tracing root
}

// admit returns one report for each process that has nodes or edges, in the
// order of Proc.
func (r *resolver) admit(processes []model.ProcessSample) []report {
	var all []report
	for i := range processes {
		if p := &processes[i]; len(p.Nodes)+len(p.Edges) > 0 {
			// Clipped, so that appending cannot write into the caller's memory.
			all = append(all, report{proc: p.Proc, nodes: slices.Clip(p.Nodes), edges: slices.Clip(p.Edges)})
		}
	}
	slices.SortStableFunc(all, func(a, b report) int { return cmp.Compare(a.proc, b.proc) })

	reports := all[:0]
	for _, next := range all {
		if n := len(reports) - 1; n >= 0 && reports[n].proc == next.proc {
			reports[n].nodes = append(reports[n].nodes, next.nodes...)
			reports[n].edges = append(reports[n].edges, next.edges...)
		} else {
			reports = append(reports, next)
		}
	}
	for i := range reports {
		r.dropImpossibleSizes(&reports[i])
	}
	return reports
}

// dropImpossibleSizes makes sizes unknown that are negative or break the
// budget, before edges and global nodes can carry them to other processes.
func (r *resolver) dropImpossibleSizes(rep *report) {
	var total int64
	negative := false
	for i := range rep.nodes {
		size := claimed(&rep.nodes[i]).OrZero()
		negative = negative || size < 0
		total = addSizes(total, min(max(size, 0), largestSize))
	}
	if !negative && total <= sizeBudget {
		return
	}
	limit := int64(sizeBudget)
	if total > sizeBudget {
		limit /= int64(len(rep.nodes))
	}
	rep.nodes = slices.Clone(rep.nodes)
	for i := range rep.nodes {
		switch node := &rep.nodes[i]; {
		case claimed(node).OrZero() < 0:
			r.problems.add(rep.proc, negativeSize, node.Path)
			node.Size = model.Amount{}
		case claimed(node).OrZero() > limit:
			r.problems.add(rep.proc, hugeSize, node.Path)
			node.Size = model.Amount{}
		}
	}
}
