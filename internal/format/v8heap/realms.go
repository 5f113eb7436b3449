package v8heap

import (
	"bytes"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Owner returns the Node of the native context that an object is attributed to, or
// None if it is shared or unattributed.
func (a Attribution) Owner(n heapgraph.NodeID) heapgraph.NodeID {
	if a.owners[n] == several {
		return heapgraph.None
	}
	return a.owners[n]
}

// IsEmbedders reports whether an object lies in the heap of V8's embedder, as a
// browser's DOM does.
func IsEmbedders(g *heapgraph.Graph, n heapgraph.NodeID) bool {
	d, ok := g.Details.(*details)
	return ok && d.types[n] == nativeNode && !bytes.HasPrefix(bytes.TrimPrefix(d.nameOf(n), []byte(detachedPrefix)), []byte("system / "))
}
