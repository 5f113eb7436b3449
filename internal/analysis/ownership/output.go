package ownership

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// makeNodes writes out the nodes, with the Unspecified leaves among them. It
// also returns the place that each of the resolver's nodes has moved to.
func (r *resolver) makeNodes(tallies []tally, factors []factor) (nodes []Node, moved []Index) {
	slots := r.placeRemainders(tallies)
	moved = make([]Index, r.count())
	inserted := 0
	for n := range moved {
		for inserted < len(slots) && slots[inserted].key <= uint64(n) {
			inserted++
		}
		moved[n] = Index(n + inserted)
	}

	nodes = make([]Node, len(moved)+len(slots))
	for n := range r.count() {
		if n%batchSize == 0 {
			r.touchOrigins(batchAt(r.origin, int(n)))
		}
		node := &nodes[moved[n]]
		node.Proc, node.Parent, node.Path = r.proc(n), renumber(r.parent[n], moved), r.path(n)
		node.Owns, node.Importance, node.Leaf = renumber(r.owns[n], moved), r.importance[n], r.isLeaf(n)
		if r.origin[n].reported {
			node.Reported = r.mentions[r.origin[n].mention]
			node.Entries = byName(node.Reported.Entries)
		}
		if r.size[n] != noSize {
			node.Size = model.Known(r.size[n])
		}
		if node.Leaf {
			node.Effective = factors[n].of(node.Size.OrZero())
		}
	}
	for i, slot := range slots {
		parent, size := moved[slot.index], r.remainder(slot.index, tallies)
		nodes[int(slot.key)+i] = Node{
			Proc: nodes[parent].Proc, Parent: parent, Path: nodes[parent].Path + "/" + Unspecified, Owns: None,
			Leaf: true, Size: model.Known(size), Effective: factors[slot.index].of(size),
		}
	}
	for n := len(nodes) - 1; n >= 0; n-- {
		if parent := nodes[n].Parent; parent != None {
			nodes[parent].Effective += nodes[n].Effective
		}
	}
	return nodes, moved
}

// remainder returns what the children of n leave unexplained.
func (r *resolver) remainder(n Index, tallies []tally) int64 {
	if r.isLeaf(n) || r.size[n] == noSize {
		return 0
	}
	return r.size[n] - tallies[n].covered
}

// placeRemainders returns the Unspecified leaves in order. The index of each is
// its parent, and the key the node before which it goes.
func (r *resolver) placeRemainders(tallies []tally) []keyed {
	var slots []keyed
	// Backwards, so that of two leaves for one place the deeper comes first.
	for n := r.count() - 1; n >= 0; n-- {
		if n%batchSize == 0 && n > 0 {
			r.touchFirstChildren(n-batchSize, n, tallies)
		}
		size := r.remainder(n, tallies)
		if size == 0 {
			continue
		}
		place, taken := r.placeOfUnspecified(n)
		// A file that another tool has worked on may have the leaf already.
		if taken && r.isLeaf(place) && r.owns[place] == None && len(r.owners.of(place)) == 0 {
			r.size[place] = addSizes(max(r.size[place], 0), size)
			continue
		}
		slots = append(slots, keyed{key: uint64(place), index: n})
	}
	r.sorter.byKey(slots)
	return slots
}

// placeOfUnspecified returns where that name belongs among the children of n,
// and whether the child there has it.
func (r *resolver) placeOfUnspecified(n Index) (place Index, taken bool) {
	for child := range r.children(n) {
		if name := r.path(child)[r.origin[n].length+1:]; name >= Unspecified {
			return child, name == Unspecified
		}
	}
	return r.ends[n], false
}

// renumbered returns the lists for count nodes, among which the present ones
// have moved. It reuses the memory of o.
func (o ownerLists) renumbered(moved []Index, count int) ownerLists {
	if count == len(moved) {
		return o
	}
	first := slices.Repeat([]int32{int32(len(o.all))}, count+1)
	to := Index(0)
	for n := range moved {
		for ; to <= moved[n]; to++ {
			first[to] = o.first[n]
		}
	}
	for i, owner := range o.all {
		o.all[i] = moved[owner]
	}
	return ownerLists{first, o.all}
}
