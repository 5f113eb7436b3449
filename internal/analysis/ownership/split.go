package ownership

import (
	"math"
	"slices"
)

// factor is the fractions of a node's bytes that it is charged.
type factor struct {
	keep float64 // what its owners leave to it
	take float64 // what it gets of the bytes that it claims
}

func (f factor) of(size int64) float64 { return float64(size) * f.keep * f.take }

// shareOut divides each owned node among its owners. It puts the owners in the
// order of serving, and returns the bytes that each got in the same order.
func (r *resolver) shareOut(tallies []tally) (factors []factor, shares []float64) {
	factors = make([]factor, len(r.nodes))
	for n := range factors {
		factors[n] = factor{keep: 1, take: 1}
	}
	shares = make([]float64, 0, len(r.owners.all))
	var queue ownerQueue
	for target := range Index(len(r.nodes)) {
		owners := r.owners.of(target)
		if len(owners) == 0 {
			continue
		}
		queue.arrange(owners, r.nodes, tallies)

		// Owners overlap as much as they can, all starting at the first byte.
		// The bytes below level have been given away.
		var level int64
		unclaimed := tallies[target].unclaimed
		for len(owners) > 0 {
			peers := r.mostImportant(owners)
			owners = owners[len(peers):]
			share := 0.0
			for i, owner := range peers {
				claim := tallies[owner].free
				if claim > level {
					share += float64(claim-level) / float64(len(peers)-i)
					level = claim
				}
				if claim > unclaimed {
					r.problems.add(r.claimant[owner], overClaim, r.nodes[owner].Path, r.nodes[target].Path)
				}
				factors[owner].take = fraction(share, claim)
				shares = append(shares, share)
			}
		}
		factors[target].keep = fraction(float64(max(unclaimed-level, 0)), unclaimed)
	}
	return factors, shares
}

// mostImportant returns the leading owners that have the same importance.
func (r *resolver) mostImportant(owners []Index) []Index {
	count := 1
	for count < len(owners) && r.nodes[owners[count]].Importance == r.nodes[owners[0]].Importance {
		count++
	}
	return owners[:count]
}

func fraction(part float64, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return part / float64(whole)
}

// ownerQueue keeps the memory for sorting from one list of owners to the next.
type ownerQueue struct {
	sorter
	items []keyed
}

// arrange sorts owners by falling importance, and equals by rising claim.
func (q *ownerQueue) arrange(owners []Index, nodes []Node, tallies []tally) {
	if len(owners) == 1 {
		return
	}
	q.items = slices.Grow(q.items[:0], len(owners))
	for _, owner := range owners {
		q.items = append(q.items, keyed{uint64(tallies[owner].free), owner})
	}
	q.byKey(q.items)
	for i, item := range q.items {
		q.items[i].key = uint64(math.MaxInt32 - int64(nodes[item.index].Importance))
	}
	q.byKey(q.items)
	for i, item := range q.items {
		owners[i] = item.index
	}
}

// charge makes the factors cumulative, and sets the effective sizes.
func (r *resolver) charge(order []Index, tallies []tally, factors []factor) {
	for _, n := range slices.Backward(order) {
		node, f := &r.nodes[n], &factors[n]
		if node.Parent != None {
			f.keep *= factors[node.Parent].keep
		}
		switch {
		case node.Owns != None:
			f.take *= factors[node.Owns].take
		case node.Parent != None:
			f.take = factors[node.Parent].take
		}
	}
	for n := last(r.nodes); n >= 0; n-- {
		node := &r.nodes[n]
		if node.Leaf {
			node.Effective = factors[n].of(node.Size.OrZero())
		} else {
			node.Effective += factors[n].of(tallies[n].remainder)
		}
		if node.Parent != None {
			r.nodes[node.Parent].Effective += node.Effective
		}
	}
}
