package heapgraph

// Reach says how firmly the roots hold an object.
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

// routes holds a shortest path to every object that has one.
type routes struct {
	reach    []Reach
	previous []NodeID // None for a root
}

// Reach returns how firmly the roots hold n.
func (r *routes) Reach(n NodeID) Reach { return r.reach[n] }

// router searches breadth first, once for each strength of reference.
type router struct {
	*Graph
	routes
	classEdge []Edge
	queue     queue
	waiting   []NodeID // objects with a reference that was too weak to follow

	current Reach
	weakest Strength // of the references that are followed now
}

func newRoutes(g *Graph) routes {
	r := router{
		Graph: g, classEdge: g.classEdges(),
		routes:  routes{make([]Reach, g.Len()), make([]NodeID, g.Len())},
		current: Strongly, weakest: Strong,
	}
	for _, preferred := range []bool{true, false} {
		for _, root := range g.Roots {
			if root.Preferred == preferred {
				r.arrive(None, root.Node)
			}
		}
		r.drain()
	}
	r.widen(Softly, Soft)
	r.widen(Weakly, Discounted)
	return r.routes
}

func (r *router) widen(reach Reach, weakest Strength) {
	r.current, r.weakest = reach, weakest
	waiting := r.waiting
	r.waiting = nil
	for _, n := range waiting {
		r.expand(n)
	}
	r.drain()
}

func (r *router) drain() {
	for n := r.queue.pop(); n != None; n = r.queue.pop() {
		r.expand(n)
	}
}

func (r *router) expand(n NodeID) {
	waits := false
	for e := r.FirstEdge[n]; e < r.FirstEdge[n+1]; e++ {
		switch edge := r.Edges[e]; {
		case r.reach[edge.To()] != Unreachable:
		case edge.isStrong() || r.label(e).Strength() <= r.weakest:
			r.arrive(n, edge.To())
		default:
			waits = true
		}
	}
	if edge := r.classEdge[r.ClassOf[n]]; edge.isStrong() {
		r.arrive(n, edge.To())
	}
	if waits {
		r.waiting = append(r.waiting, n)
	}
}

func (r *router) arrive(from, to NodeID) {
	if r.reach[to] == Unreachable {
		r.reach[to], r.previous[to] = r.current, from
		r.queue.push(to)
	}
}
