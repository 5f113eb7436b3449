package v8heap

import (
	"bytes"
	"strconv"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

const rootNode heapgraph.NodeID = 0

// dropAbsentEdges leaves only indexes that are in range, whatever the file said.
func (s *snapshot) dropAbsentEdges() {
	g := s.graph
	checkName := func(name *uint32) {
		if *name >= s.strings.fromFile {
			*name = lostName
		}
	}
	var kept, e uint32
	for n := range s.types {
		checkName(&s.names[n])
		for end := min(g.FirstEdge[n+1], uint32(len(g.Edges))); e < end; e++ {
			if int(s.target(e)) >= len(s.types) {
				g.Absent++
				continue
			}
			if kind := s.edgeTypes[e]; kind != elementEdge && kind != hiddenEdge {
				checkName(&s.edgeNames[e])
			}
			g.Edges[kept], s.edgeTypes[kept], s.edgeNames[kept] = g.Edges[e], s.edgeTypes[e], s.edgeNames[e]
			kept++
		}
		g.FirstEdge[n+1] = kept
	}
	g.Edges = g.Edges[:kept]
}

var slots = [...]heapgraph.Slot{
	contextEdge: heapgraph.Variable, elementEdge: heapgraph.Element, propertyEdge: heapgraph.Field,
	internalEdge: heapgraph.Internal, hiddenEdge: heapgraph.Hidden, shortcutEdge: heapgraph.Shortcut,
	weakEdge: heapgraph.Internal,
}

// labelEdges gives each edge its label, and discounts those that DevTools does.
func (s *snapshot) labelEdges() {
	g := s.graph
	ofPage := s.findPageObjects()
	// The names of these edges quote the key and the value, which may be secret strings.
	fromKey, fromTable := s.strings.add([]byte("WeakMap value of this key")), s.strings.add([]byte("WeakMap value"))
	bySymbol := s.strings.add([]byte("<symbol>"))
	for n := range g.Nodes() {
		for e, end := s.edgesOf(n); e < end; e++ {
			kind, name, to, strength := s.edgeTypes[e], s.edgeNames[e], s.target(e), heapgraph.Strong
			switch {
			case kind == weakEdge:
				strength = heapgraph.Weak
			case n == rootNode:
			case kind == shortcutEdge, ofPage[to] && !ofPage[n]:
				// A debugger's or the engine's hold on an object must not hide the program's.
				strength = heapgraph.Discounted
			}
			if kind == propertyEdge && name != lostName && bytes.HasPrefix(s.strings.at(name), []byte("<symbol ")) {
				name = bySymbol // its description is the program's data too
			}
			if kind == internalEdge {
				// A WeakMap's value needs both key and table. It is charged to the key.
				if table, ok := weakMapTable(s.strings.at(name)); ok && table == g.ID(n) {
					name, strength = fromTable, heapgraph.Discounted
				} else if ok {
					name = fromKey
				}
			}
			g.Edges[e] = heapgraph.NewEdge(to, strength)
			g.Labels.Append(uint64(heapgraph.NewLabel(slots[kind], name, strength)))
		}
	}
}

// weakMapTable returns the table's id if name is that of an edge to a WeakMap's value.
func weakMapTable(name []byte) (id uint64, ok bool) {
	const marker = " pair in WeakMap (table @"
	if len(name) <= len(marker) || name[len(name)-1] != ')' {
		return 0, false
	}
	at := bytes.LastIndex(name, []byte(marker))
	if at < 0 {
		return 0, false
	}
	id, err := strconv.ParseUint(string(name[at+len(marker):len(name)-1]), 10, 64)
	return id, err == nil
}

// findPageObjects marks all that the program's global objects and DOM trees hold.
func (s *snapshot) findPageObjects() []bool {
	marked := make([]bool, len(s.types))
	var pending []heapgraph.NodeID
	mark := func(n heapgraph.NodeID) {
		if !marked[n] {
			marked[n], pending = true, append(pending, n)
		}
	}
	for e, end := s.edgesOf(rootNode); e < end; e++ {
		if kind := s.edgeTypes[e]; kind == shortcutEdge || (kind == elementEdge && s.isDOMTrees(s.target(e))) {
			mark(s.target(e))
		}
	}
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for e, end := s.edgesOf(n); e < end; e++ {
			if s.edgeTypes[e] != weakEdge {
				mark(s.target(e))
			}
		}
	}
	return marked
}

func (s *snapshot) isDOMTrees(n heapgraph.NodeID) bool {
	return s.types[n] == syntheticNode && string(s.nameOf(n)) == "(Document DOM trees)"
}

// userRoots returns the roots that belong to the program rather than the engine.
func (s *snapshot) userRoots() []heapgraph.NodeID {
	var roots []heapgraph.NodeID
	for e, end := s.edgesOf(rootNode); e < end; e++ {
		if to := s.target(e); s.edgeTypes[e] != weakEdge && (s.types[to] != syntheticNode || s.isDOMTrees(to)) {
			roots = append(roots, to)
		}
	}
	return roots
}

func (s *snapshot) addRoots() {
	g := s.graph
	for _, n := range s.userRoots() {
		g.Roots = append(g.Roots, heapgraph.Root{Node: n, Kind: "global object", Preferred: true})
		if class := g.Class(n); class.Kind == heapgraph.Plain && class.Name != "Object" {
			class.Kind = heapgraph.Scope
		}
	}
	g.Roots = append(g.Roots, heapgraph.Root{Node: rootNode, Kind: "engine"})
	if g.Partial && int64(len(g.Edges)) != s.edgeCount {
		g.AssumeRoots()
	}
}
