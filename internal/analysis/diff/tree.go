package diff

import (
	"cmp"
	"math"
	"slices"

	"github.com/memcensus/memcensus/internal/tree"
)

// Side is one of the two measurements.
type Side int

// The sides, which index a Delta's amounts.
const (
	Before Side = iota
	After
)

// Sides lists both.
var Sides = [2]Side{Before, After}

func (s Side) String() string { return [...]string{"before", "after"}[s] }

// Node is a node of the tree of changes.
type Node = tree.Node[Delta]

// Delta is an amount on both sides.
type Delta struct {
	Amounts [2]int64
	// Unknown marks a side on which the amount could not be measured.
	Unknown [2]bool
	// Aside marks an amount that counts again what others count. It ranks after them.
	Aside bool
	// Variance is what sampling alone gives the change.
	Variance float64
	// Unit is empty for the unit of the whole tree.
	Unit string
	// Largest is the size of the largest change here or beneath that is no noise. Rank sets it.
	Largest int64
}

// IsKnown reports whether both sides were measured.
func (d *Delta) IsKnown() bool { return !d.Unknown[Before] && !d.Unknown[After] }

// Change returns after minus before.
func (d *Delta) Change() int64 { return d.Amounts[After] - d.Amounts[Before] }

// noiseDeviations is high because a profile has hundreds of stacks, each of which
// may stray by chance.
const noiseDeviations = 3

// Noise returns the largest change that sampling alone would plausibly give.
func (d *Delta) Noise() int64 { return int64(noiseDeviations * math.Sqrt(d.Variance)) }

// IsSignificant reports whether the change is more than noise.
func (d *Delta) IsSignificant() bool { return d.IsKnown() && magnitude(d.Change()) > d.Noise() }

func magnitude(value int64) int64 { return max(value, -value) }

// add adds an amount to one side of a node and of its ancestors.
func add(n *Node, side Side, amount int64) {
	for node := range n.Up() {
		node.Value.Amounts[side] += amount
	}
}

// Rank orders all children by the largest change beneath them, so that a rise and a
// fall that cancel still come first. It returns root.
func Rank(root *Node) *Node {
	for _, node := range slices.Backward(slices.Collect(root.All())) {
		own := &node.Value
		own.Largest = 0
		if own.IsSignificant() {
			own.Largest = magnitude(own.Change())
		}
		for _, child := range node.Children {
			if child.Value.Aside == own.Aside {
				own.Largest = max(own.Largest, child.Value.Largest)
			}
		}
		slices.SortFunc(node.Children, func(a, b *Node) int { return cmp.Or(order(a, b), cmp.Compare(a.Name, b.Name)) })
	}
	return root
}

// order compares two nodes of a ranked tree; the more telling comes first.
func order(first, second *Node) int {
	a, b := &first.Value, &second.Value
	if a.Aside != b.Aside {
		if a.Aside {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(b.Largest, a.Largest),
		cmp.Compare(magnitude(b.Change()), magnitude(a.Change())))
}
