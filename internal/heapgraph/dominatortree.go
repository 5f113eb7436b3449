package heapgraph

import (
	"iter"
	"math"
)

// dominatorTree is laid out in preorder: all that an object retains lies right after it,
// so a walk is a scan. A place is an index in that order, and place 0 is the top.
type dominatorTree struct {
	place []uint32 // by object, and then for the top

	// By place.
	node     []uint32
	parent   []uint32
	span     []uint32 // the places of the subtree, its head included
	retained sums
	native   []int64 // retained native bytes; nil if the dump has none
}

// sums is a list of 64-bit byte counts. Their upper halves are allocated only for a heap of 4 GiB or more.
type sums struct{ low, high []uint32 }

func (s *sums) at(i uint32) int64 {
	if s.high == nil {
		return int64(s.low[i])
	}
	return int64(s.high[i])<<32 | int64(s.low[i])
}

func (s *sums) add(i uint32, bytes int64) {
	sum := s.at(i) + bytes
	s.low[i] = uint32(sum)
	if sum > math.MaxUint32 {
		if s.high == nil {
			s.high = make([]uint32, len(s.low))
		}
		s.high[i] = uint32(sum >> 32)
	}
}

func newDominatorTree(g *Graph) dominatorTree {
	idom, number, spare := newSearch(g).dominators()
	placeOf := preorder(idom, spare[0], spare[1])
	t := dominatorTree{place: number, parent: spare[2]}
	for v, place := range placeOf {
		t.parent[place] = placeOf[idom[v]]
	}
	for n, v := range number {
		t.place[n] = placeOf[v]
	}

	t.node, t.span, t.retained.low = idom, spare[0], placeOf
	clear(t.span)
	clear(t.retained.low)
	for n, place := range t.place {
		t.node[place] = uint32(n)
	}
	for n := range g.Nodes() {
		t.retained.add(t.place[n], g.Shallow(n))
	}
	if len(g.Native) > 0 {
		t.native = make([]int64, len(t.place))
		for n, bytes := range g.Native {
			t.native[t.place[n]] = bytes
		}
	}
	t.sumUpwards()
	return t
}

// preorder fills and returns place, for a tree in which a parent has a lower number than its children.
func preorder(parent, below, place []uint32) []uint32 {
	clear(below)
	for v := len(parent) - 1; v > 0; v-- {
		// For now, the place counts from the parent's.
		place[v] = below[parent[v]] + 1
		below[parent[v]] += below[v] + 1
	}
	place[0] = 0
	for v := 1; v < len(parent); v++ {
		place[v] += place[parent[v]]
	}
	return place
}

func (t *dominatorTree) sumUpwards() {
	for place := uint32(len(t.node) - 1); place > 0; place-- {
		parent := t.parent[place]
		t.span[place]++
		t.span[parent] += t.span[place]
		t.retained.add(parent, t.retained.at(place))
		if t.native != nil {
			t.native[parent] += t.native[place]
		}
	}
	t.span[0]++
}

// Top returns the top of the dominator tree. It is not an object: only Retained,
// RetainedNative, Dominated and Subtree accept it.
func (t *dominatorTree) Top() NodeID { return NodeID(len(t.place) - 1) }

// Dominator returns the nearest object that lies on every path from a root to n, or Top.
func (t *dominatorTree) Dominator(n NodeID) NodeID { return NodeID(t.node[t.parent[t.place[n]]]) }

// Retained returns the bytes that would be freed with n.
func (t *dominatorTree) Retained(n NodeID) int64 { return t.retained.at(t.place[n]) }

// RetainedNative returns the bytes outside the heap that would be freed with n.
func (t *dominatorTree) RetainedNative(n NodeID) int64 {
	if t.native == nil {
		return 0
	}
	return t.native[t.place[n]]
}

// Dominated yields the objects whose dominator is n, each with the bytes that it retains.
func (t *dominatorTree) Dominated(n NodeID) iter.Seq2[NodeID, int64] {
	return func(yield func(NodeID, int64) bool) {
		head := t.place[n]
		for place := head + 1; place < head+t.span[head]; place += t.span[place] {
			if !yield(NodeID(t.node[place]), t.retained.at(place)) {
				return
			}
		}
	}
}

// Subtree yields n and all else that it retains, each object after its dominator.
func (t *dominatorTree) Subtree(n NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		head := t.place[n]
		for _, node := range t.node[max(head, 1) : head+t.span[head]] {
			if !yield(NodeID(node)) {
				return
			}
		}
	}
}

// retainedByGroup sums, for each group, the members that no other member
// dominates, so that no byte counts twice in a group. A negative group is none.
func (t *dominatorTree) retainedByGroup(groups int, groupOf func(NodeID) int) []int64 {
	retained := make([]int64, groups)
	covered := make([]uint32, groups) // the place up to which a group's bytes are counted
	for place := uint32(1); place < uint32(len(t.node)); place++ {
		if group := groupOf(NodeID(t.node[place])); group >= 0 && place >= covered[group] {
			retained[group] += t.retained.at(place)
			covered[group] = place + t.span[place]
		}
	}
	return retained
}

// largestChild returns the child of n that retains most, or None.
func (t *dominatorTree) largestChild(n NodeID) NodeID {
	largest, most := None, int64(-1)
	for child, bytes := range t.Dominated(n) {
		if bytes > most {
			largest, most = child, bytes
		}
	}
	return largest
}
