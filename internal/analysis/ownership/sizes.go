package ownership

import (
	"slices"
	"sort"
)

// largestSize is where sums of sizes stop. Two of it still fit in an int64.
const largestSize = 1 << 61

func addSizes(a, b int64) int64 { return min(max(a+b, -largestSize), largestSize) }

// tally holds the sums that a node collects from its children and owners while sizes are worked out.
type tally struct {
	// covered is the size of the leaves below the node, without those that are
	// or lie below the owner of something else in its subtree.
	covered int64
	// largestOwner is that owner's size, or noSize if none has one.
	largestOwner int64
	// free is what it holds apart from descendants that own something.
	free int64
	// unclaimed is what it holds that the owners of its descendants have left.
	unclaimed   int64
	sizedLeaves int32 // among those in covered
	// overlap is the lowest ancestor that holds the node's bytes twice, or None.
	overlap Index

	// Copies from the columns, so that measuring a node reads one cache line.
	size         int64
	parent, owns Index
	leaf, owned  bool
}

// lendSizes gives the size of each global node to its direct owners that have none.
func (r *resolver) lendSizes() {
	_, globals := r.nodesOf(0)
	// A copy, so that no node passes on what it has borrowed.
	for n, size := range slices.Clone(r.size[:globals]) {
		for _, owner := range r.owners.of(Index(n)) {
			if r.size[owner] == noSize {
				r.size[owner] = size
			}
		}
	}
}

// measure gives each node the largest of its reported size, what its children
// cover, and the sizes of its owners.
func (r *resolver) measure(order []Index) []tally {
	tallies := r.startTallies()
	for i, n := range order {
		if i%batchSize == 0 {
			touchTallies(batchAt(order, i), tallies)
		}
		t := &tallies[n]
		t.covered = max(t.covered, 0)
		size := max(t.size, t.largestOwner)
		if size == noSize && t.sizedLeaves == 0 {
			continue
		}
		size = max(size, t.covered)
		t.size = size
		if t.covered == largestSize {
			r.problems.add(r.proc(n), sizeOverflow, r.path(n))
		}
		// The node is a leaf, or will get one for what its children do not cover.
		if leaf := size - t.covered; leaf > 0 || t.leaf {
			t.addLeaf(leaf, tallies)
		}
		if target := t.owns; target != None {
			tallies[target].largestOwner = max(tallies[target].largestOwner, size)
		}
		if t.parent != None {
			tallies[t.parent].addChild(t)
		}
	}
	for n := range tallies {
		r.size[n] = tallies[n].size
	}
	return tallies
}

func (t *tally) addLeaf(size int64, tallies []tally) {
	t.free, t.unclaimed = addSizes(t.free, size), addSizes(t.unclaimed, size)
	t.sizedLeaves++
	if t.overlap != None {
		// It will get there as part of a child's size, and must not count.
		ancestor := &tallies[t.overlap]
		ancestor.covered = addSizes(ancestor.covered, -size)
		ancestor.sizedLeaves--
	}
}

func (t *tally) addChild(child *tally) {
	t.covered = addSizes(t.covered, child.size)
	t.sizedLeaves += child.sizedLeaves
	if child.owns == None {
		t.free = addSizes(t.free, child.free)
	}
	unclaimed := child.unclaimed
	if child.owned {
		unclaimed = child.size - max(child.largestOwner, 0)
	}
	t.unclaimed = addSizes(t.unclaimed, unclaimed)
}

// startTallies finds each node's overlap: the lowest ancestor to hold both
// ends of an edge that starts at the node or above it.
func (r *resolver) startTallies() []tally {
	tallies := make([]tally, r.count())
	var ancestors []Index
	for n := range r.count() {
		overlap := None
		for len(ancestors) > 0 && ancestors[len(ancestors)-1] != r.parent[n] {
			ancestors = ancestors[:len(ancestors)-1]
		}
		if r.parent[n] != None {
			overlap = tallies[r.parent[n]].overlap
		}
		if target := r.owns[n]; target != None {
			holders := sort.Search(len(ancestors), func(i int) bool {
				return target < ancestors[i] || target >= r.ends[ancestors[i]]
			})
			if holders > 0 {
				overlap = max(overlap, ancestors[holders-1]) // the lower of two ancestors comes later
			}
		}
		tallies[n] = tally{
			largestOwner: noSize, overlap: overlap,
			size: r.size[n], parent: r.parent[n], owns: r.owns[n], leaf: r.isLeaf(n), owned: len(r.owners.of(n)) > 0,
		}
		ancestors = append(ancestors, n)
	}
	return tallies
}
