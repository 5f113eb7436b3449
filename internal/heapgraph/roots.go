package heapgraph

import "slices"

// DropRoots forgets the roots that are instances of a matching class or of a
// subclass, to show what else holds an object. Call it before Analyze.
func (g *Graph) DropRoots(matches func(class string) bool) {
	g.Roots = slices.DeleteFunc(g.Roots, func(root Root) bool {
		return g.Extends(g.ClassOf[root.Node], matches)
	})
}

// AssumedRoot is the kind of the roots that AssumeRoots adds.
const AssumedRoot = "assumed root"

// AssumeRoots adds roots until every object is reached. It is for a partial
// dump, where an object that nothing points to is more likely to have lost its
// holder than to be garbage.
func (g *Graph) AssumeRoots() {
	reached := newBitset(g.Len())
	var stack []NodeID
	reach := func(n NodeID) {
		if !reached.has(uint32(n)) {
			reached.add(uint32(n))
			stack = append(stack, n)
		}
	}
	spread := func(from NodeID) {
		for reach(from); len(stack) > 0; {
			n := stack[len(stack)-1]
			stack = stack[:len(stack)-1]
			for ref := range g.References(n) {
				reach(ref.Node)
			}
		}
	}
	for _, root := range g.Roots {
		spread(root.Node)
	}
	isReached := func(n NodeID) bool { return reached.has(uint32(n)) }
	g.eachOrphan(isReached, func(n NodeID) {
		g.Roots = append(g.Roots, Root{Node: n, Kind: AssumedRoot})
		spread(n)
	})
}

// eachOrphan offers the objects that are not yet reached to adopt, which must
// reach them. Those that no other such object points to come first, so that a
// structure is entered at its top; what then remains hangs from cycles.
func (g *Graph) eachOrphan(isReached func(NodeID) bool, adopt func(NodeID)) {
	held := newBitset(g.Len())
	for n := range g.Nodes() {
		if isReached(n) {
			continue
		}
		for _, edge := range g.edgesOf(n) {
			if edge.isStrong() && edge.To() != n {
				held.add(uint32(edge))
			}
		}
		if class := g.Class(n).Object; class != None && class != n {
			held.add(uint32(class))
		}
	}
	for _, evenIfHeld := range []bool{false, true} {
		for n := range g.Nodes() {
			if !isReached(n) && (evenIfHeld || !held.has(uint32(n))) {
				adopt(n)
			}
		}
	}
}
