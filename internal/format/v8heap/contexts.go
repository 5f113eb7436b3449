package v8heap

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// NativeContext is one JavaScript realm: a page, a frame, a worker or a Node context.
type NativeContext struct {
	Node heapgraph.NodeID
	// Name is the origin or other tag that the embedder gave it, if any.
	Name string
	heapgraph.Total
}

// Attribution divides a heap among its native contexts. The parts sum to the whole.
type Attribution struct {
	Contexts     []NativeContext // largest first
	Shared       heapgraph.Total // what several contexts reach
	Unattributed heapgraph.Total // what none does
	owners       []heapgraph.NodeID
}

// ByNativeContext attributes each object to the context that made it, which its
// map's map names. An object without one, such as a string, goes to the context
// whose objects reach it. It reports false for a graph that is not V8's.
func ByNativeContext(g *heapgraph.Graph) (Attribution, bool) {
	d, ok := g.Details.(*details)
	if !ok {
		return Attribution{}, false
	}
	var a Attribution
	position := map[heapgraph.NodeID]int{}
	for n := range g.Nodes() {
		if name, ok := d.contextName(n); ok {
			position[n] = len(a.Contexts)
			a.Contexts = append(a.Contexts, NativeContext{Node: n, Name: name})
		}
	}

	claims := newClaims(g.Len())
	makers := map[heapgraph.NodeID]heapgraph.NodeID{} // by map
	for n := range g.Nodes() {
		maker := n
		if _, isContext := position[n]; !isContext {
			maker = d.maker(n, makers)
		}
		if _, isContext := position[maker]; isContext {
			claims.settle(n, maker)
		}
	}
	claims.spread(g, func(edge uint32) bool {
		label := heapgraph.Label(g.Labels.At(int(edge)))
		return label.Strength() != heapgraph.Weak && label.Slot() != heapgraph.Shortcut
	})

	a.owners = claims.owners
	for n, owner := range a.owners {
		total := &a.Unattributed
		if owner == several {
			total = &a.Shared
		} else if owner != nobody {
			total = &a.Contexts[position[owner]].Total
		}
		*total = total.Plus(heapgraph.Total{Count: 1, Bytes: g.Shallow(heapgraph.NodeID(n))})
	}
	slices.SortStableFunc(a.Contexts, func(x, y NativeContext) int { return cmp.Compare(y.Bytes, x.Bytes) })
	return a, true
}

// HasNamedContexts reports whether the embedder has named a context, as a browser does.
func HasNamedContexts(g *heapgraph.Graph) bool {
	if d, ok := g.Details.(*details); ok {
		for n := range g.Nodes() {
			if name, _ := d.contextName(n); name != "" {
				return true
			}
		}
	}
	return false
}

func (d *details) contextName(n heapgraph.NodeID) (name string, isContext bool) {
	if t := d.types[n]; t != hiddenNode && t != objectNode && t != nativeNode {
		return "", false
	}
	rest, ok := bytes.CutPrefix(bytes.TrimPrefix(d.nameOf(n), []byte(detachedPrefix)), []byte("system / NativeContext"))
	tag, isTagged := bytes.CutPrefix(rest, []byte(" / "))
	if !ok || (len(rest) > 0 && !isTagged) {
		return "", false
	}
	return secret.Text(string(tag)), true
}

// maker returns what the map of n's map names as its native context, or None.
func (d *details) maker(n heapgraph.NodeID, known map[heapgraph.NodeID]heapgraph.NodeID) heapgraph.NodeID {
	shape := d.internal(n, "map")
	if shape == heapgraph.None {
		return shape
	}
	maker, ok := known[shape]
	if !ok {
		maker = d.internal(shape, "map")
		if maker != heapgraph.None {
			maker = d.internal(maker, "native_context")
		}
		known[shape] = maker
	}
	return maker
}
