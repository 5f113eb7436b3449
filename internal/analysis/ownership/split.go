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
	factors = slices.Repeat([]factor{{keep: 1, take: 1}}, int(r.count()))
	shares = make([]float64, 0, len(r.owners.all))
	var queue []keyed
	for target := range r.count() {
		owners := r.owners.of(target)
		if len(owners) == 0 {
			continue
		}
		queue = r.arrange(owners, tallies, queue)

		// Owners overlap as much as they can, all starting at the first byte.
		// The bytes below level have been given away.
		var level int64
		unclaimed := tallies[target].unclaimed
		for len(owners) > 0 {
			peers := r.mostImportant(owners)
			owners = owners[len(peers):]
			share := 0.0
			for i, owner := range peers {
				if len(shares)%batchSize == 0 {
					r.touchOwners(batchAt(r.owners.all, len(shares)), tallies, factors)
				}
				claim := tallies[owner].free
				if claim > level {
					share += float64(claim-level) / float64(len(peers)-i)
					level = claim
				}
				if claim > unclaimed {
					r.problems.add(r.claimant[owner], overClaim, r.path(owner), r.path(target))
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
	for count < len(owners) && r.importance[owners[count]] == r.importance[owners[0]] {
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

// arrange sorts owners by falling importance, and equals by rising claim. It
// works in queue, and returns that for the next call.
func (r *resolver) arrange(owners []Index, tallies []tally, queue []keyed) []keyed {
	if len(owners) == 1 {
		return queue
	}
	queue = slices.Grow(queue[:0], len(owners))
	for _, owner := range owners {
		queue = append(queue, keyed{key: uint64(tallies[owner].free), index: owner})
	}
	r.sorter.byKey(queue)
	for i, item := range queue {
		queue[i].key = uint64(math.MaxInt32 - int64(r.importance[item.index]))
	}
	r.sorter.byKey(queue)
	for i, item := range queue {
		owners[i] = item.index
	}
	return queue
}

// accumulate passes the factors on to children, and what a node takes to its owners.
func (r *resolver) accumulate(order []Index, factors []factor) {
	for _, n := range slices.Backward(order) {
		f, parent := &factors[n], r.parent[n]
		if parent != None {
			f.keep *= factors[parent].keep
		}
		switch {
		case r.owns[n] != None:
			f.take *= factors[r.owns[n]].take
		case parent != None:
			f.take = factors[parent].take
		}
	}
}
