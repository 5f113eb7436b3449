package heapgraph

// Reach is an object's reachability: the weakest kind of reference that is needed to get to it from a root.
type Reach uint8

// An object has the reach of its strongest path.
const (
	Unreachable Reach = iota
	Strongly
	Softly
	Weakly
)

// Reaches lists every Reach, strongest first.
var Reaches = [...]Reach{Strongly, Softly, Weakly, Unreachable}

func (r Reach) String() string { return [...]string{"unreachable", "strong", "soft", "weak"}[r] }

// shortestPaths holds, for every reachable object, the step before it on a shortest path from a root.
type shortestPaths struct {
	reach    []Reach
	previous []NodeID // None for a root
}

// Reach returns the reachability of n.
func (r *shortestPaths) Reach(n NodeID) Reach { return r.reach[n] }

// pathFinder searches breadth first, once for each strength of reference.
type pathFinder struct {
	*Graph
	shortestPaths
	classEdge []Edge
	queue     queue
	waiting   []NodeID // objects with a reference that was too weak to follow

	current Reach
	weakest Strength // of the references that are followed now
}

func findShortestPaths(g *Graph) shortestPaths {
	r := pathFinder{
		Graph: g, classEdge: g.classEdges(),
		shortestPaths: shortestPaths{make([]Reach, g.Len()), make([]NodeID, g.Len())},
		current:       Strongly, weakest: Strong,
	}
	for _, preferred := range []bool{true, false} {
		for _, root := range g.Roots {
			if root.Preferred == preferred {
				r.visit(None, root.Node)
			}
		}
		r.drain()
	}
	r.widen(Softly, Soft)
	r.widen(Weakly, Discounted)
	return r.shortestPaths
}

// widen continues the search over references as weak as weakest, and gives what it finds that reach.
func (r *pathFinder) widen(reach Reach, weakest Strength) {
	r.current, r.weakest = reach, weakest
	waiting := r.waiting
	r.waiting = nil
	for _, n := range waiting {
		r.expand(n)
	}
	r.drain()
}

func (r *pathFinder) drain() {
	for n := r.queue.pop(); n != None; n = r.queue.pop() {
		r.expand(n)
	}
}

func (r *pathFinder) expand(n NodeID) {
	waits := false
	for e := r.FirstEdge[n]; e < r.FirstEdge[n+1]; e++ {
		switch edge := r.Edges[e]; {
		case r.reach[edge.To()] != Unreachable:
		case edge.isStrong() || r.label(e).Strength() <= r.weakest:
			r.visit(n, edge.To())
		default:
			waits = true
		}
	}
	if edge := r.classEdge[r.ClassOf[n]]; edge.isStrong() {
		r.visit(n, edge.To())
	}
	if waits {
		r.waiting = append(r.waiting, n)
	}
}

func (r *pathFinder) visit(from, to NodeID) {
	if r.reach[to] == Unreachable {
		r.reach[to], r.previous[to] = r.current, from
		r.queue.push(to)
	}
}
