package diff

import (
	"cmp"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/origin"
)

// Detail says where in a function most of its change lies, and what is folded beneath it there. Either may be empty.
type Detail struct{ Place, Via string }

// blamedStacks has the amounts of each call by its details. Calls are matched by their functions alone, because
// lines move from one build to the next.
type blamedStacks map[*Node]map[Detail][2]int64

// leaf returns the leaf for a stack below a heap, and notes the stack's amount.
func (b blamedStacks) leaf(node *Node, blame origin.Blame, via string, side Side, amount int64) *Node {
	for _, call := range blame.Calls {
		node = node.Child(call.Key())
		if b[node] == nil {
			b[node] = map[Detail][2]int64{}
		}
		detail := Detail{call.Place, via}
		amounts := b[node][detail]
		amounts[side] += amount
		b[node][detail], via = amounts, ""
	}
	return node.Child("")
}

// details returns, for each call, the detail that moved furthest in the direction of its change.
func (b blamedStacks) details() map[*Node]Detail {
	details := map[*Node]Detail{}
	for node, amounts := range b {
		direction := int64(cmp.Compare(node.Value.Change(), 0))
		moved := func(d Detail) int64 { return direction * (amounts[d][After] - amounts[d][Before]) }
		details[node] = slices.MaxFunc(slices.Collect(maps.Keys(amounts)), func(a, b Detail) int {
			return cmp.Or(cmp.Compare(moved(a), moved(b)), cmp.Compare(b.Place, a.Place), cmp.Compare(b.Via, a.Via))
		})
	}
	return details
}
