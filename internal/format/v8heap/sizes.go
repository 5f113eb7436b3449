package v8heap

import "github.com/memcensus/memcensus/internal/heapgraph"

// foldSizes moves the size of each backing store to the one object that it
// serves, so that a Map weighs what its table does. The total stays the same.
func (s *snapshot) foldSizes() {
	// A snapshot without the program's roots was taken to show the engine as it is.
	s.graph.Layout = "as in the file"
	if len(s.userRoots()) > 0 {
		s.graph.Layout = "backing stores count as part of their object, as in DevTools"
		for n, owner := range s.findOwners() {
			if int(owner) != n && int(owner) < len(s.types) && owner != rootNode && s.types[owner] != syntheticNode {
				s.sizes[owner] += s.sizes[n]
				s.sizes[n] = 0
			}
		}
	}
	for _, size := range s.sizes {
		s.graph.Sizes.Append(uint64(size))
	}
	s.sizes = nil
}

func (s *snapshot) isBackingStore(n heapgraph.NodeID) bool {
	t := s.types[n]
	return t == hiddenNode || t == arrayNode || (t == nativeNode && string(s.nameOf(n)) == "system / ExternalStringData")
}

// findOwners lets ordinary objects own themselves, and claim the backing stores that they reach.
func (s *snapshot) findOwners() []heapgraph.NodeID {
	claims := newClaims(len(s.types))
	for n := range s.graph.Nodes() {
		if !s.isBackingStore(n) {
			claims.settle(n, n)
		}
	}
	claims.spread(s.graph, func(edge uint32) bool { return s.edgeTypes[edge] != weakEdge })
	return claims.owners
}
