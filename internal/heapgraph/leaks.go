package heapgraph

import (
	"cmp"
	"slices"
)

// Suspect is an object whose own state says that it is no longer in use.
type Suspect struct {
	Node NodeID
	Kind *SuspectKind
}

// SuspectKind is a reason why an object should have been freed. Readers declare the kinds of their runtime.
type SuspectKind struct {
	Name  string // in the findings table, such as "leaked-activity"
	State string // completes "it is … but still held"
	// Noun, if set, is what one suspect is called. Those of all classes then form a single Leak.
	Noun string
}

// Leak is a group of similar suspects that are still strongly held.
type Leak struct {
	Kind     *SuspectKind
	Count    int64
	Retained int64
	Example  NodeID // the one that retains most
}

// Leaks groups the suspects that are still strongly reachable by kind and class, largest first.
func (h *Heap) Leaks() []Leak {
	type key struct {
		kind  *SuspectKind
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
		if suspect.Kind.Noun != "" {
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
