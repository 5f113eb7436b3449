package ownership

import (
	"iter"

	"github.com/memcensus/memcensus/internal/model"
)

// resolver is a Graph under construction. It keeps the nodes in narrow columns,
// which are quick to pass over and which the garbage collector need not scan.
// Every step is a loop, never a recursion, because a target chooses the depth.
type resolver struct {
	mentions []*model.Node // the nodes of all reports

	// One entry per node, in the order of Graph.Nodes.
	origin     []origin
	parent     []Index
	size       []int64 // or noSize
	weak       []bool
	owns       []Index
	importance []int32
	claimant   []model.ProcessID // who reported the node's edge
	ends       []Index           // the first node after the node's subtree

	owners   ownerLists
	sorter   sorter
	problems problems
}

const noSize = -1

// origin says where a node comes from.
type origin struct {
	proc     model.ProcessID
	mention  int32 // of the node, or of one below it
	length   int32 // how much of that mention's path is the node's
	reported bool
}

// Resolve works out the sizes and effective sizes of the nodes of one dump. It
// reads Proc, Nodes and Edges, and modifies nothing. What is wrong with a
// report is left out and named in Problems.
func Resolve(processes []model.ProcessSample) *Graph {
	r := &resolver{}
	reports := r.admit(processes)
	r.buildForests(reports)
	r.link(reports)
	r.spreadWeakness()
	r.linkTracingOverhead(reports)
	r.removeWeak()
	r.findEnds()
	order := r.breakCycles()
	r.owners = listOwners(r.owns)

	footprint := r.sharedFootprint()
	r.lendSizes()
	tallies := r.measure(order)
	factors, shares := r.shareOut(tallies)
	r.accumulate(order, factors)
	nodes, moved := r.makeNodes(tallies, factors)
	r.completeEntries(nodes, moved)
	r.sumPlainTrees(nodes)

	return &Graph{
		Nodes:           nodes,
		SharedFootprint: footprint,
		Problems:        r.problems.sentences(),
		owners:          r.owners.renumbered(moved, len(nodes)),
		shares:          shares,
	}
}

func (r *resolver) count() Index { return Index(len(r.parent)) }

func (r *resolver) proc(n Index) model.ProcessID { return r.origin[n].proc }

func (r *resolver) path(n Index) string {
	return r.mentions[r.origin[n].mention].Path[:r.origin[n].length]
}

func (r *resolver) nodesOf(proc model.ProcessID) (first, end Index) {
	return span(len(r.origin), func(n int) model.ProcessID { return r.origin[n].proc }, proc)
}

func (r *resolver) findEnds() {
	r.ends = make([]Index, r.count())
	for n := r.count() - 1; n >= 0; n-- {
		r.ends[n] = max(r.ends[n], n+1)
		if parent := r.parent[n]; parent != None {
			r.ends[parent] = max(r.ends[parent], r.ends[n])
		}
	}
}

func (r *resolver) isLeaf(n Index) bool { return r.ends[n] == n+1 }

func (r *resolver) children(n Index) iter.Seq[Index] {
	return func(yield func(Index) bool) {
		for child := n + 1; child < r.ends[n] && yield(child); {
			child = r.ends[child]
		}
	}
}

// renumber returns the new place of n, which may be None.
func renumber(n Index, moved []Index) Index {
	if n == None {
		return None
	}
	return moved[n]
}
