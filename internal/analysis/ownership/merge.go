package ownership

import (
	"cmp"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
)

// mergeMentions gives each node the size and the weakness of the mentions that
// were placed there. Implied nodes are weak until a child says otherwise.
func (r *resolver) mergeMentions(placed []Index) {
	r.size = slices.Repeat([]int64{noSize}, int(r.count()))
	r.weak = slices.Repeat([]bool{true}, int(r.count()))
	seen, copied := make([]bool, r.count()), make([]bool, r.count())
	for i, n := range placed {
		if n == None {
			continue
		}
		node := r.mentions[i]
		if seen[n] {
			first := &r.mentions[r.origin[n].mention]
			if repeats(*first, node) {
				continue
			}
			if !copied[n] {
				clone := **first
				clone.Entries = slices.Clone(clone.Entries)
				*first, copied[n] = &clone, true
			}
			merge(*first, node)
			node = *first
		}
		seen[n], r.size[n], r.weak[n] = true, claimed(node).Or(model.Known(noSize)).OrZero(), node.Weak
	}
}

// merge adds a later mention to node. The first value of everything stays.
func merge(node, later *model.Node) {
	node.Size = node.Size.Or(later.Size)
	node.Weak = node.Weak && later.Weak
	node.Entries = append(node.Entries, later.Entries...)
	node.Segment = cmp.Or(node.Segment, later.Segment)
	node.PrivateElements |= later.PrivateElements
	if len(node.Ranges) == 0 {
		node.Ranges = later.Ranges
	}
}

// repeats reports whether next is just first again, as each further mention of
// a shared segment tends to be.
func repeats(first, next *model.Node) bool {
	return first.Size == next.Size && first.Weak == next.Weak && first.Segment == next.Segment &&
		first.PrivateElements == next.PrivateElements && len(next.Ranges) == 0 && slices.Equal(first.Entries, next.Entries)
}
