package heapgraph

import (
	"iter"
	"math"
)

// tree is the dominator tree. Its arrays have an entry per object, then one for the top.
type tree struct {
	dominator   []uint32
	firstChild  []uint32 // the one that retains most
	nextSibling []uint32
	retained    sums
	native      []int64 // retained native bytes; nil if the dump has none
}

const noLink = uint32(None)

// sums are byte counts that take their upper halves only in a heap of 4 GiB or more.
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

func newTree(g *Graph) tree {
	idom, number, spare := newSearch(g).dominators()
	order := spare[0]
	for n, v := range number {
		order[v] = uint32(n)
	}
	t := tree{dominator: spare[1], retained: sums{low: spare[2]}}
	for n, v := range number {
		t.dominator[n] = order[idom[v]]
	}
	clear(t.retained.low)
	for n := range g.Nodes() {
		t.retained.add(uint32(n), g.Shallow(n))
	}
	if len(g.Native) > 0 {
		t.native = make([]int64, g.Len()+1)
		for n, bytes := range g.Native {
			t.native[n] = bytes
		}
	}
	t.firstChild, t.nextSibling = number, idom
	for n := range t.firstChild {
		t.firstChild[n], t.nextSibling[n] = noLink, noLink
	}
	// An object is numbered after its dominator, so its sum is final when its turn comes.
	for v := g.Len(); v > 0; v-- {
		t.attach(order[v])
	}
	return t
}

func (t *tree) attach(n uint32) {
	parent, bytes := t.dominator[n], t.retained.at(n)
	t.retained.add(parent, bytes)
	if t.native != nil {
		t.native[parent] += t.native[n]
	}
	if first := t.firstChild[parent]; first == noLink || bytes >= t.retained.at(first) {
		t.firstChild[parent], t.nextSibling[n] = n, first
	} else {
		t.nextSibling[first], t.nextSibling[n] = n, t.nextSibling[first]
	}
}

// Top returns the top of the dominator tree. It is not an object: only Retained,
// RetainedNative, Dominated and Subtree accept it.
func (t *tree) Top() NodeID { return NodeID(len(t.dominator) - 1) }

// Dominator returns the nearest object that lies on every path from a root to n, or Top.
func (t *tree) Dominator(n NodeID) NodeID { return NodeID(t.dominator[n]) }

// Retained returns the bytes that would be freed with n.
func (t *tree) Retained(n NodeID) int64 { return t.retained.at(uint32(n)) }

// RetainedNative returns the bytes outside the heap that would be freed with n.
func (t *tree) RetainedNative(n NodeID) int64 {
	if t.native == nil {
		return 0
	}
	return t.native[n]
}

// Dominated yields the objects whose dominator is n. The first retains most.
func (t *tree) Dominated(n NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for child := t.firstChild[n]; child != noLink; child = t.nextSibling[child] {
			if !yield(NodeID(child)) {
				return
			}
		}
	}
}

// Subtree yields all that n retains, apart from n itself.
func (t *tree) Subtree(n NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) { t.walk(n, yield, func(NodeID) {}) }
}

// WithSubtree yields n and all else that it retains.
func (t *tree) WithSubtree(n NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		if yield(n) {
			t.walk(n, yield, func(NodeID) {})
		}
	}
}

// walk enters and later leaves each object below start, until enter returns false.
func (t *tree) walk(start NodeID, enter func(NodeID) bool, leave func(NodeID)) {
	for n := t.firstChild[start]; n != noLink && enter(NodeID(n)); {
		if child := t.firstChild[n]; child != noLink {
			n = child
			continue
		}
		leave(NodeID(n))
		for t.nextSibling[n] == noLink {
			if n = t.dominator[n]; n == uint32(start) {
				return
			}
			leave(NodeID(n))
		}
		n = t.nextSibling[n]
	}
}
