package ownership

import (
	"sort"

	"github.com/memcensus/memcensus/internal/model"
)

// WindowsHeap is the root that takes the place of malloc's in a trace from Windows.
const WindowsHeap = "winheap"

// overheadPlaceholders are the places for the cost of observing a process, in
// order of preference. Which heap the process has is known only once its weak
// nodes are, so each gets a weak node, and the ones not needed vanish.
var overheadPlaceholders = []*model.Node{
	{Path: WindowsHeap + "/allocated_objects/tracing_overhead"},
	{Path: model.CategoryMalloc + "/allocated_objects/tracing_overhead"},
}

// linkTracingOverhead makes each tracing root that owns nothing the owner of a
// part of its process's heap.
func (r *resolver) linkTracingOverhead(reports []report) {
	for _, rep := range reports {
		if !rep.traced {
			continue
		}
		tracing := r.find(rep.proc, model.TracingRoot)
		if r.weak[tracing] || r.owns[tracing] != None {
			continue
		}
		for _, placeholder := range overheadPlaceholders {
			overhead := r.find(rep.proc, placeholder.Path)
			if heap := r.parent[r.parent[overhead]]; !r.weak[heap] {
				r.revive(overhead)
				r.owns[tracing], r.claimant[tracing] = overhead, rep.proc
				break
			}
		}
	}
}

// revive turns n and its weak ancestors into implied nodes that stay.
func (r *resolver) revive(n Index) {
	for ; r.weak[n]; n = r.parent[n] {
		r.weak[n], r.origin[n].reported, r.size[n] = false, false, noSize
		r.owns[n], r.importance[n] = None, 0
	}
}

// find returns the node at path, which must exist.
func (r *resolver) find(proc model.ProcessID, path string) Index {
	first, end := r.nodesOf(proc)
	return first + Index(sort.Search(int(end-first), func(i int) bool { return comparePaths(r.path(first+Index(i)), path) >= 0 }))
}
