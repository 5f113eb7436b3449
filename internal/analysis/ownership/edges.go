package ownership

import (
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

// link chooses the one outgoing edge of each node.
func (r *resolver) link(reports []report) {
	r.owns, r.importance = slices.Repeat([]Index{None}, int(r.count())), make([]int32, r.count())
	r.claimant = make([]model.ProcessID, r.count())
	overridable := make([]bool, r.count())
	found := findEndpoints(reports)
	_, globals := r.nodesOf(0)

	// What a process says about its own nodes goes before what others say about them.
	var foreign []func()
	for i := range reports {
		proc := reports[i].proc
		first, end := r.nodesOf(proc)
		for j := range reports[i].edges {
			switch edge, ends := &reports[i].edges[j], found[i][j]; {
			case ends.source == None || ends.target == None:
				// Normal: the other end may be in a process that was not asked.
			case ends.source == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Source, 16))
			case ends.target == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Target, 16))
			case ends.source >= globals && (ends.source < first || ends.source >= end):
				foreign = append(foreign, func() { r.addEdge(proc, edge, ends, overridable) })
			default:
				r.addEdge(proc, edge, ends, overridable)
			}
		}
	}
	for _, add := range foreign {
		add()
	}
}

func (r *resolver) addEdge(proc model.ProcessID, edge *model.Edge, ends endpoints, overridable []bool) {
	switch n := ends.source; {
	case r.owns[n] == None, overridable[n] && !edge.Overridable:
		r.owns[n], r.importance[n] = ends.target, edge.Importance
		r.claimant[n], overridable[n] = proc, edge.Overridable
	case r.owns[n] == ends.target && overridable[n] == edge.Overridable:
		r.importance[n] = max(r.importance[n], edge.Importance)
	case !edge.Overridable:
		r.problems.add(proc, secondEdge, r.path(n), r.path(r.owns[n]), r.path(ends.target))
	}
}
