package findings

import (
	"strings"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
)

// declared holds the declarations of one process, and answers what the leak detector asks of a
// node, a ledger row or a profile's name.
type declared struct{ model.Heaps }

// isInCollectedHeap reports whether a path lies in the mappings of a runtime that collects garbage.
// Such a heap holds garbage and spare room beside its live objects, and both can grow for a long
// time in a healthy program.
func (d declared) isInCollectedHeap(path string) bool {
	heap := d.Of(path)
	return heap.Collected && heap.HasOwnMappings()
}

// mayHoldGarbage reports whether only a collection makes a node smaller.
func (d declared) mayHoldGarbage(path string) bool {
	heap := d.Of(path)
	return heap.Collected && heap.HoldsObjects(path)
}

// holdsLiveData is false for the nodes whose growth says nothing by itself.
func (d declared) holdsLiveData(path string) bool {
	heap := d.Of(path)
	switch root := model.RootOf(path); {
	case root == model.TracingRoot || root == model.GlobalRoot || root == model.SharedMemoryRoot:
		return false
	case root == model.CategoryMalloc:
		return model.Under(path, model.MallocLive)
	case path == heap.Name:
		return len(heap.Objects) == 0 // otherwise it is the sum of the objects and all the rest
	}
	switch heap.PartAt(path).Role {
	case model.RoleFree, model.RoleYoung, model.RoleMetadata, model.RolePages:
		return false
	default:
		return true
	}
}

// isNamed reports whether the steady growth of a node is a leak by itself.
func (d declared) isNamed(path string) bool {
	return d.holdsLiveData(path) && !d.mayHoldGarbage(path) && !model.Under(path, model.CategoryMalloc) &&
		!d.Of(path).HasCycleCollector()
}

// leastOf returns the least growth of a node that counts.
func (d declared) leastOf(path string) float64 {
	switch {
	case !d.Of(path).JIT:
		return leastLeakBytes
	case d.mayHoldGarbage(path):
		return leastCompiledBytes
	}
	return leastBesideJIT
}

// profileMayLieIn reports whether the blocks of the profile with a name can be in a ledger row.
func (d declared) profileMayLieIn(profile, row string) bool {
	row = strings.TrimSuffix(row, "/"+ledger.Unattributed)
	switch root := model.RootOf(row); {
	case d.isInCollectedHeap(row):
		return profile == root && (row == root || d.mayHoldGarbage(row))
	case root == model.CategoryMalloc, root == model.MmapHeap, root == model.CategoryStacks,
		d.Of(row).Parent == model.CategoryMalloc:
		return !d.isInCollectedHeap(profile)
	}
	return true
}

// depthOf is higher for a climb that can hold another. A heap with a parent lies in that one's blocks.
func (d declared) depthOf(c climb) layer {
	if d.Of(c.node).Parent != "" {
		return namedLayer
	}
	return c.layer
}

// climbMayLieIn reports whether the growth of inner may be a part of that of outer.
func (d declared) climbMayLieIn(inner, outer climb) bool {
	switch heap := d.Of(inner.node); {
	case d.depthOf(inner) >= d.depthOf(outer) || d.isInCollectedHeap(inner.node):
		return false
	case heap.Parent == model.CategoryMalloc:
		return outer.node == model.MallocLive || outer.layer == outerLayer
	case heap.HasOwnMappings() && len(heap.Objects) > 0 && !heap.HasCycleCollector():
		return outer.layer == outerLayer
	}
	return inner.layer == namedLayer || outer.layer == outerLayer
}

// adviceFor returns what a part advises for a row, whose path starts with whatever the node was allocated from.
func (d declared) adviceFor(row string) string {
	for row != "" {
		if advice := d.Of(row).PartAt(row).Advice; advice != "" {
			return advice
		}
		_, row, _ = strings.Cut(row, "/")
	}
	return ""
}

// freePathOf returns the path of a heap's first part with model.RoleFree, or "".
func freePathOf(heap *model.Heap) string {
	for _, part := range heap.Parts {
		if part.Role == model.RoleFree {
			return heap.Name + "/" + part.Path
		}
	}
	return ""
}
