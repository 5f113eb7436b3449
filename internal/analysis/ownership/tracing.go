package ownership

import (
	"cmp"
	"sort"

	"github.com/memcensus/memcensus/internal/model"
)

// overheadHeaps are the roots that the cost of observing a process is taken
// from. The first that the process has is chosen.
var overheadHeaps = [...]string{"winheap", "malloc"}

const overheadSuffix = "/allocated_objects/tracing_overhead"

// overheadPlaceholders reserves a place for the overhead in each heap. Which
// one needs it is known only once weak nodes are; the others vanish with those.
func overheadPlaceholders() []mention {
	var placeholders []mention
	for _, heap := range overheadHeaps {
		placeholders = append(placeholders, mention{path: heap + overheadSuffix})
	}
	return placeholders
}

// linkTracingOverhead makes each tracing root that owns nothing the owner of a
// part of its process's heap.
func (r *resolver) linkTracingOverhead(reports []report) {
	for _, rep := range reports {
		if !rep.traced {
			continue
		}
		tracing := r.find(rep.proc, model.TracingRoot)
		if r.weak[tracing] || r.nodes[tracing].Owns != None {
			continue
		}
		for _, heap := range overheadHeaps {
			if !r.weak[r.find(rep.proc, heap)] {
				overhead := r.find(rep.proc, heap+overheadSuffix)
				r.revive(overhead)
				r.nodes[tracing].Owns, r.claimant[tracing] = overhead, rep.proc
				break
			}
		}
	}
}

// revive turns n and its weak ancestors into implied nodes that stay.
func (r *resolver) revive(n Index) {
	for ; r.weak[n]; n = r.nodes[n].Parent {
		old := r.nodes[n]
		r.nodes[n], r.weak[n] = Node{Proc: old.Proc, Parent: old.Parent, Path: old.Path, Owns: None}, false
	}
}

// find returns the node at path, which must exist.
func (r *resolver) find(proc model.ProcID, path string) Index {
	return Index(sort.Search(len(r.nodes), func(n int) bool {
		return cmp.Or(cmp.Compare(r.nodes[n].Proc, proc), comparePaths(r.nodes[n].Path, path)) >= 0
	}))
}
