package ownership

import (
	"iter"

	"github.com/memcensus/memcensus/internal/model"
)

// resolver is a Graph under construction. Its slices run parallel to nodes,
// which are in their final order throughout. Every step is a loop over them,
// never a recursion, because a target chooses how deep they go.
type resolver struct {
	nodes    []Node
	weak     []bool
	claimant []model.ProcID // who reported the node's edge
	ends     []Index        // the first node after the node's subtree
	owners   ownerLists
	problems problems
}

// Resolve works out the sizes and effective sizes of the nodes of one dump. It
// reads Proc, Nodes and Edges, and modifies nothing. What is wrong with a
// report is left out and named in Problems.
func Resolve(processes []model.Process) *Graph {
	r := &resolver{}
	reports := r.admit(processes)
	r.buildForests(reports)
	r.link(reports)
	r.spreadWeakness()
	r.linkTracingOverhead(reports)
	r.removeWeak()
	r.findEnds()
	order := r.breakCycles()
	r.owners = listOwners(r.nodes)

	footprint := r.sharedFootprint()
	r.completeEntries()
	tallies := r.measure(order)
	factors, shares := r.shareOut(tallies)
	r.charge(order, tallies, factors)
	r.insertRemainders(tallies, factors)

	return &Graph{
		Nodes:           r.nodes,
		SharedFootprint: footprint,
		Problems:        r.problems.sentences(),
		owners:          r.owners,
		shares:          shares,
	}
}

// findEnds fills in ends, and marks the leaves.
func (r *resolver) findEnds() {
	r.ends = make([]Index, len(r.nodes))
	for n := last(r.nodes); n >= 0; n-- {
		node := &r.nodes[n]
		if node.Leaf = r.ends[n] == 0; node.Leaf {
			r.ends[n] = n + 1
		}
		if node.Parent != None {
			r.ends[node.Parent] = max(r.ends[node.Parent], r.ends[n])
		}
	}
}

func (r *resolver) children(n Index) iter.Seq[Index] {
	return func(yield func(Index) bool) {
		for child := n + 1; child < r.ends[n] && yield(child); {
			child = r.ends[child]
		}
	}
}

// renumber points a node at the new places of its parent and its target.
func (n *Node) renumber(moved []Index) {
	if n.Parent != None {
		n.Parent = moved[n.Parent]
	}
	if n.Owns != None {
		n.Owns = moved[n.Owns]
	}
}
