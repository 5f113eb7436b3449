package heapgraph

import (
	"cmp"
	"slices"
)

// SuspectKind says why an object should be gone.
type SuspectKind string

// The kinds of suspect.
const (
	DestroyedActivity SuspectKind = "leaked-activity"
	DetachedFragment  SuspectKind = "leaked-fragment"
	DetachedDOMNode   SuspectKind = "detached-dom"
)

// Leak is a group of like suspects that are still strongly held.
type Leak struct {
	Kind     SuspectKind
	Count    int64
	Retained int64
	Example  NodeID // the one that retains most
}

// Leaks groups the live suspects by class, largest first. Detached DOM nodes
// come in trees of mixed classes, so they form one group.
func (h *Heap) Leaks() []Leak {
	type key struct {
		kind  SuspectKind
		class ClassID
	}
	var leaks []Leak
	groups := map[key]int{}
	members := map[NodeID]int{}
	for _, suspect := range h.Suspects {
		n := suspect.Node
		// A root is in use by the runtime at this moment, and not forgotten.
		if h.reach[n] != Strongly || h.previous[n] == None {
			continue
		}
		k := key{suspect.Kind, h.ClassOf[n]}
		if suspect.Kind == DetachedDOMNode {
			k.class = NoClass
		}
		group, ok := groups[k]
		if !ok {
			group, groups[k] = len(leaks), len(leaks)
			leaks = append(leaks, Leak{Kind: suspect.Kind, Example: n})
		}
		members[n] = group
		leaks[group].Count++
		if h.largerFirst(n, leaks[group].Example) < 0 {
			leaks[group].Example = n
		}
	}
	if len(leaks) == 0 {
		return nil
	}
	retained := h.retainedByGroup(len(leaks), func(n NodeID) int {
		if group, ok := members[n]; ok {
			return group
		}
		return -1
	})
	for group := range leaks {
		leaks[group].Retained = retained[group]
	}
	slices.SortStableFunc(leaks, func(a, b Leak) int { return cmp.Compare(b.Retained, a.Retained) })
	return leaks
}
