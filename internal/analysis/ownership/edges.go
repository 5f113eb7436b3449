package ownership

import (
	"strconv"

	"github.com/memcensus/memcensus/internal/model"
)

// ambiguous is where an id leads that several nodes have.
const ambiguous Index = -2

// endpoints is the nodes that an edge joins.
type endpoints struct{ source, target Index }

// link gives each node the one edge that counts.
func (r *resolver) link(reports []report) {
	r.claimant = make([]model.ProcID, len(r.nodes))
	overridable := make([]bool, len(r.nodes))
	found := findEndpoints(reports)

	// What a process says about its own nodes goes before what others say about them.
	var hearsay []func()
	for i := range reports {
		proc := reports[i].proc
		for j := range reports[i].edges {
			switch edge, ends := &reports[i].edges[j], found[i][j]; {
			case ends.source == None || ends.target == None:
				// Normal: the other end may be in a process that was not asked.
			case ends.source == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Source, 16))
			case ends.target == ambiguous:
				r.problems.add(proc, ambiguousID, strconv.FormatUint(edge.Target, 16))
			case r.isForeign(ends.source, proc):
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

// isForeign reports whether n belongs to some process other than proc.
func (r *resolver) isForeign(n Index, proc model.ProcID) bool {
	return r.nodes[n].Proc != proc && r.nodes[n].Proc != 0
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

// findEndpoints looks up the ids of each edge of each report: in that report,
// and failing that in all of them.
func findEndpoints(reports []report) [][]endpoints {
	found := make([][]endpoints, len(reports))
	elsewhere := idTable{}
	for i := range reports {
		rep := &reports[i]
		if len(rep.edges) == 0 {
			continue
		}
		own := make(idTable, len(rep.nodes))
		for j := range rep.nodes {
			own.note(rep.nodes[j].ID, rep.placed[j])
		}
		find := func(id uint64) Index {
			n, ok := own[id]
			if !ok {
				n, elsewhere[id] = None, None
			}
			return n
		}
		found[i] = make([]endpoints, len(rep.edges))
		for j, edge := range rep.edges {
			found[i][j] = endpoints{find(edge.Source), find(edge.Target)}
		}
	}
	if len(elsewhere) > 0 {
		findElsewhere(reports, elsewhere, found)
	}
	return found
}

// findElsewhere fills the gaps in found. Their ids are the keys of wanted.
func findElsewhere(reports []report, wanted idTable, found [][]endpoints) {
	for _, rep := range reports {
		for j := range rep.nodes {
			if _, ok := wanted[rep.nodes[j].ID]; ok {
				wanted.note(rep.nodes[j].ID, rep.placed[j])
			}
		}
	}
	for i, rep := range reports {
		for j, edge := range rep.edges {
			ends := &found[i][j]
			if ends.source == None {
				ends.source = wanted[edge.Source]
			}
			if ends.target == None {
				ends.target = wanted[edge.Target]
			}
		}
	}
}

// idTable says which node has an id.
type idTable map[uint64]Index

func (t idTable) note(id uint64, n Index) {
	if n == None {
		return
	}
	if earlier, ok := t[id]; ok && earlier != None && earlier != n {
		n = ambiguous
	}
	t[id] = n
}
