package heapgraph

// search is the depth-first search behind the dominators. It numbers the objects from 1.
// Number 0 is the top: an imaginary object that points to every root.
//
// Objects are numbered in three tiers: the strongly reachable, those reached
// through weaker references, and garbage. So all of them get a dominator, and
// yet a later tier cannot take part in holding an earlier one.
type search struct {
	*Graph
	classEdge []Edge

	number []uint32 // by object; 0 until it is visited
	// By number.
	node   []uint32
	parent []uint32
	semi   []uint32 // the lowest-numbered holder so far; 0 where the top holds it
	cursor []uint32 // the next edge to follow

	last                    uint32 // the highest number given
	firstWeak, firstGarbage uint32
}

func newSearch(g *Graph) *search {
	array := func() []uint32 { return make([]uint32, g.Len()+1) }
	s := &search{
		Graph: g, classEdge: g.classEdges(),
		number: array(), node: array(), parent: array(), semi: array(), cursor: array(),
	}
	s.node[0] = uint32(g.Len())
	for _, root := range g.Roots {
		s.enter(root.Node, 1)
	}

	s.firstWeak = s.last + 1
	for v := uint32(1); v <= s.last && s.firstWeak <= uint32(g.Len()); v++ {
		for _, edge := range g.edgesOf(NodeID(s.node[v])) {
			if !edge.isStrong() {
				s.enter(edge.To(), s.firstWeak)
			}
		}
	}

	s.firstGarbage = s.last + 1
	g.eachOrphan(
		func(n NodeID) bool { return s.number[n] != 0 },
		func(n NodeID) { s.enter(n, s.firstGarbage) })
	return s
}

// enter hangs n from the top, unless it belongs to a tier before the given one,
// and visits all that it holds. The parent links serve as the stack.
func (s *search) enter(n NodeID, tier uint32) {
	if w := s.number[n]; w != 0 {
		if w >= tier {
			s.semi[w] = 0
		}
		return
	}
	for v := s.visit(n, 0); v != 0; {
		if next := s.nextUnvisited(v); next != None {
			v = s.visit(next, v)
		} else {
			v = s.parent[v]
		}
	}
}

func (s *search) visit(n NodeID, parent uint32) uint32 {
	s.last++
	v := s.last
	s.number[n], s.node[v] = v, uint32(n)
	s.parent[v], s.semi[v] = parent, parent
	s.cursor[v] = s.FirstEdge[n]
	return v
}

func (s *search) nextUnvisited(v uint32) NodeID {
	n := s.node[v]
	end := s.FirstEdge[n+1]
	for e := s.cursor[v]; e < end; e++ {
		if edge := s.Edges[e]; edge.isStrong() && s.number[edge] == 0 {
			s.cursor[v] = e + 1
			return NodeID(edge)
		}
	}
	s.cursor[v] = end
	if edge := s.classEdge[s.ClassOf[n]]; edge.isStrong() && s.number[edge] == 0 {
		return NodeID(edge)
	}
	return None
}

// lowestHeld returns the lowest number that v can take part in holding.
func (s *search) lowestHeld(v uint32) uint32 {
	switch {
	case v < s.firstWeak || s.DeadObjectsShare:
		return 1
	case v < s.firstGarbage:
		return s.firstWeak
	default:
		return s.firstGarbage
	}
}
