package v8heap

import "github.com/memcensus/memcensus/internal/heapgraph"

// These values of an owner stand for no object, and for more than one.
const (
	noOwner    = heapgraph.None
	manyOwners = heapgraph.None - 1
)

// claims spreads ownership from the objects whose owner is settled to those that
// they reach. An object that two owners reach gets manyOwners.
type claims struct {
	owners  []heapgraph.NodeID
	settled []bool
}

func newClaims(objects int) claims {
	c := claims{make([]heapgraph.NodeID, objects), make([]bool, objects)}
	for n := range c.owners {
		c.owners[n] = noOwner
	}
	return c
}

func (c claims) settle(n, owner heapgraph.NodeID) { c.owners[n], c.settled[n] = owner, true }

// spread passes owners along the edges that follows accepts. It is linear, because an owner changes at most twice.
func (c claims) spread(g *heapgraph.Graph, follows func(edge uint32) bool) {
	var changed []heapgraph.NodeID
	for start := range g.Nodes() {
		if !c.settled[start] {
			continue
		}
		for changed = append(changed, start); len(changed) > 0; {
			n := changed[len(changed)-1]
			changed = changed[:len(changed)-1]
			for e := g.FirstEdge[n]; e < g.FirstEdge[n+1]; e++ {
				to := g.Edges[e].To()
				if c.settled[to] || c.owners[to] == c.owners[n] || c.owners[to] == manyOwners || !follows(e) {
					continue
				}
				if c.owners[to] == noOwner {
					c.owners[to] = c.owners[n]
				} else {
					c.owners[to] = manyOwners
				}
				changed = append(changed, to)
			}
		}
	}
}
