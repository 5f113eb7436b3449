package ownership

import (
	"sort"

	"github.com/memcensus/memcensus/internal/model"
)

// largestSize is where sums of sizes stop. Two of it still fit in an int64.
const largestSize = 1 << 61

func addSizes(a, b int64) int64 { return min(max(a+b, -largestSize), largestSize) }

// tally is what a node's children and owners tell it.
type tally struct {
	// covered is the size of the leaves below the node, without those that are
	// or lie below the owner of something else in its subtree.
	covered int64
	// largestOwner is the size of that owner; 0 if none has a size.
	largestOwner int64
	// free is what it holds apart from descendants that own something.
	free int64
	// unclaimed is what it holds that the owners of its descendants have left.
	unclaimed int64
	// remainder is the size of its Unspecified leaf; 0 if it needs none.
	remainder   int64
	sizedLeaves int32 // among those in covered
	// overlap is the lowest ancestor that holds the node's bytes twice, or None.
	overlap              Index
	owned, hasSizedOwner bool
}

// measure gives each node the largest of its reported size, what its children
// cover, and the sizes of its owners.
func (r *resolver) measure(order []Index) []tally {
	tallies := make([]tally, len(r.nodes))
	r.findOverlaps(tallies)
	for i, n := range order {
		if i%batchSize == 0 {
			r.touchTallies(order[i:min(i+batchSize, len(order))], tallies)
		}
		node, t := &r.nodes[n], &tallies[n]
		if !node.Size.IsKnown() && t.sizedLeaves == 0 && !t.hasSizedOwner {
			continue
		}
		covered := max(t.covered, 0)
		size := max(node.Size.OrZero(), covered, t.largestOwner)
		node.Size = model.Known(size)
		if covered == largestSize {
			r.problems.add(node.Proc, sizeOverflow, node.Path)
		}

		// The node is a leaf, or gets one for what its children do not cover.
		if leaf := size - covered; node.Leaf || leaf > 0 {
			if !node.Leaf {
				t.remainder = leaf
			}
			t.free, t.unclaimed = addSizes(t.free, leaf), addSizes(t.unclaimed, leaf)
			t.sizedLeaves++
			if t.overlap != None {
				// It will get there as part of a child's size, and must not count.
				ancestor := &tallies[t.overlap]
				ancestor.covered = addSizes(ancestor.covered, -leaf)
				ancestor.sizedLeaves--
			}
		}
		if node.Owns != None {
			target := &tallies[node.Owns]
			target.largestOwner, target.hasSizedOwner = max(target.largestOwner, size), true
		}
		if node.Parent != None {
			tallies[node.Parent].addChild(node, t)
		}
	}
	return tallies
}

func (t *tally) addChild(child *Node, its *tally) {
	size := child.Size.OrZero()
	t.covered = addSizes(t.covered, size)
	t.sizedLeaves += its.sizedLeaves
	if child.Owns == None {
		t.free = addSizes(t.free, its.free)
	}
	if its.owned {
		t.unclaimed = addSizes(t.unclaimed, size-its.largestOwner)
	} else {
		t.unclaimed = addSizes(t.unclaimed, its.unclaimed)
	}
}

// findOverlaps starts the tallies. A node's overlap is the lowest ancestor to
// hold both ends of an edge that starts at the node or above it.
func (r *resolver) findOverlaps(tallies []tally) {
	var ancestors []Index
	for n := range Index(len(r.nodes)) {
		node := &r.nodes[n]
		for len(ancestors) > 0 && ancestors[len(ancestors)-1] != node.Parent {
			ancestors = ancestors[:len(ancestors)-1]
		}
		overlap := None
		if node.Parent != None {
			overlap = tallies[node.Parent].overlap
		}
		if node.Owns != None {
			holders := sort.Search(len(ancestors), func(i int) bool {
				return node.Owns < ancestors[i] || node.Owns >= r.ends[ancestors[i]]
			})
			if holders > 0 {
				// Of two ancestors, the lower comes later.
				overlap = max(overlap, ancestors[holders-1])
			}
		}
		tallies[n] = tally{overlap: overlap, owned: len(r.owners.of(n)) > 0}
		ancestors = append(ancestors, n)
	}
}
