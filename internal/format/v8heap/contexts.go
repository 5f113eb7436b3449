package v8heap

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Attribution divides a heap among its native contexts: the realms of pages, frames,
// workers and Node. The parts sum to the whole.
type Attribution struct {
	Contexts     []heapgraph.Context // largest first, named by their origin or other tag
	Shared       heapgraph.Total     // what several contexts reach
	Unattributed heapgraph.Total     // what none does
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
			a.Contexts = append(a.Contexts, heapgraph.Context{Node: n, Name: name})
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
		if owner == manyOwners {
			total = &a.Shared
		} else if owner != noOwner {
			total = &a.Contexts[position[owner]].Total
		}
		*total = total.Plus(heapgraph.Total{Count: 1, Bytes: g.Shallow(heapgraph.NodeID(n))})
	}
	slices.SortStableFunc(a.Contexts, func(x, y heapgraph.Context) int { return cmp.Compare(y.Bytes, x.Bytes) })
	return a, true
}

// Contexts implements heapgraph.ContextDetails.
func (d *details) Contexts() []heapgraph.Context {
	a, _ := ByNativeContext(d.graph)
	for i, context := range a.Contexts {
		a.Contexts[i].Name = cmp.Or(context.Name, "(unnamed)")
	}
	return append(a.Contexts,
		heapgraph.Context{Node: heapgraph.None, Name: "(shared)", Total: a.Shared},
		heapgraph.Context{Node: heapgraph.None, Name: "(unattributed)", Total: a.Unattributed})
}

// HasNamedContexts implements heapgraph.ContextDetails. Browsers name their contexts.
func (d *details) HasNamedContexts() bool {
	for n := range d.graph.Nodes() {
		if name, _ := d.contextName(n); name != "" {
			return true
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

// Owner returns the Node of the native context that an object is attributed to, or
// None if it is shared or unattributed.
func (a Attribution) Owner(n heapgraph.NodeID) heapgraph.NodeID {
	if a.owners[n] == manyOwners {
		return heapgraph.None
	}
	return a.owners[n]
}

// IsEmbedders reports whether an object lies in the heap of V8's embedder, as a
// browser's DOM does.
func IsEmbedders(g *heapgraph.Graph, n heapgraph.NodeID) bool {
	d, ok := g.Details.(*details)
	return ok && d.types[n] == nativeNode &&
		!bytes.HasPrefix(bytes.TrimPrefix(d.nameOf(n), []byte(detachedPrefix)), []byte("system / "))
}
