package ownership

import (
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

// link gives each node the one edge that counts.
func (r *resolver) link(reports []report) {
	r.claimant = make([]model.ProcID, len(r.nodes))
	overridable := make([]bool, len(r.nodes))
	found := findEndpoints(reports)
	_, globals := span(r.nodes, 0)

	// What a process says about its own nodes goes before what others say about them.
	var hearsay []func()
	for i := range reports {
		proc := reports[i].proc
		first, end := span(r.nodes, proc)
		for j := range reports[i].edges {
			if j%batchSize == 0 {
				r.touchSources(found[i][j:min(j+batchSize, len(found[i]))])
			}
			switch edge, ends := &reports[i].edges[j], found[i][j]; {
			case ends.source == None || ends.target == None:
				// Normal: the other end may be in a process that was not asked.
			case ends.source == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Source, 16))
			case ends.target == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Target, 16))
			case ends.source >= globals && (ends.source < first || ends.source >= end):
				hearsay = append(hearsay, func() { r.addEdge(proc, edge, ends, overridable) })
			default:
				r.addEdge(proc, edge, ends, overridable)
			}
		}
	}
	for _, add := range hearsay {
		add()
	}
}

func (r *resolver) addEdge(proc model.ProcID, edge *model.Edge, ends endpoints, overridable []bool) {
	source := &r.nodes[ends.source]
	switch {
	case source.Owns == None, overridable[ends.source] && !edge.Overridable:
		source.Owns, source.Importance = ends.target, edge.Importance
		r.claimant[ends.source], overridable[ends.source] = proc, edge.Overridable
	case source.Owns == ends.target && overridable[ends.source] == edge.Overridable:
		source.Importance = max(source.Importance, edge.Importance)
	case !edge.Overridable:
		r.problems.add(proc, secondEdge, source.Path, r.nodes[source.Owns].Path, r.nodes[ends.target].Path)
	}
}
