package ownership

import (
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// insertRemainders turns the remainders into Unspecified leaves. It comes last
// because it moves the nodes, after which only nodes and owners are valid.
func (r *resolver) insertRemainders(tallies []tally, factors []factor) {
	slots := r.remainderSlots(tallies, factors)
	if len(slots) == 0 {
		return
	}
	moved := make([]Index, len(r.nodes))
	inserted := 0
	for n := range moved {
		for inserted < len(slots) && slots[inserted].key <= uint64(n) {
			inserted++
		}
		moved[n] = Index(n + inserted)
	}

	// From the back, so that each node moves once and a parent is still in its
	// old place when its leaf is made.
	old, oldFirst := r.nodes, r.owners.first
	r.nodes = slices.Grow(r.nodes, len(slots))[:len(old)+len(slots)]
	r.owners.first = make([]int32, len(r.nodes)+1)
	r.owners.first[len(r.nodes)] = oldFirst[len(old)]
	from := last(old)
	for to := last(r.nodes); to >= 0; to-- {
		if from >= 0 && moved[from] == to {
			r.nodes[to], r.owners.first[to] = old[from], oldFirst[from]
			from--
		} else {
			parent := slots[to-from-1].index
			size := tallies[parent].remainder
			r.owners.first[to] = r.owners.first[to+1]
			r.nodes[to] = Node{
				Proc: old[parent].Proc, Parent: parent, Path: old[parent].Path + "/" + Unspecified, Owns: None,
				Leaf: true, Size: model.Known(size), Effective: factors[parent].of(size),
			}
		}
		r.nodes[to].renumber(moved)
	}
	for i, owner := range r.owners.all {
		r.owners.all[i] = moved[owner]
	}
}

// remainderSlots returns the new leaves in order: the index is the parent, and
// the key the node before which the leaf goes.
func (r *resolver) remainderSlots(tallies []tally, factors []factor) []keyed {
	var slots []keyed
	// Backwards, so that of two leaves for one place the deeper comes first.
	for n := last(r.nodes); n >= 0; n-- {
		size := tallies[n].remainder
		if size == 0 {
			continue
		}
		place, taken := r.placeOfUnspecified(n)
		// A file that another tool has worked on may have the leaf already.
		if taken && r.nodes[place].Leaf && r.nodes[place].Owns == None && len(r.owners.of(place)) == 0 {
			leaf := &r.nodes[place]
			leaf.Size = model.Known(addSizes(leaf.Size.OrZero(), size))
			leaf.Effective += factors[n].of(size)
			continue
		}
		slots = append(slots, keyed{uint64(place), n})
	}
	new(sorter).byKey(slots)
	return slots
}

// placeOfUnspecified returns where that name belongs among the children of n,
// and whether the child there has it.
func (r *resolver) placeOfUnspecified(n Index) (place Index, taken bool) {
	for child := range r.children(n) {
		if name := r.nodes[child].Path[len(r.nodes[n].Path)+1:]; name >= Unspecified {
			return child, name == Unspecified
		}
	}
	return r.ends[n], false
}
