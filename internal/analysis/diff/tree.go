// Package diff matches the processes and paths of two measurements, and ranks
// what changed between them.
package diff

import (
	"cmp"
	"iter"
	"math"
	"slices"
)

// Side is one of the two measurements.
type Side int

// The sides, which index a Node's figures.
const (
	Before Side = iota
	After
)

// Sides lists both.
var Sides = [2]Side{Before, After}

// Node is an amount on both sides, and its parts.
type Node struct {
	Name   string
	Values [2]int64
	// Unknown marks a side on which the amount could not be measured.
	Unknown [2]bool
	// Variance is what sampling alone gives the change.
	Variance float64
	// Unit is empty for the unit of the whole tree.
	Unit string
	// Aside marks an amount that only slices the others anew. It ranks after them.
	Aside bool
	// Largest is the size of the largest change here or beneath that is no noise.
	// Rank sets it.
	Largest  int64
	Parent   *Node
	Children []*Node
	byName   map[string]*Node
}

// Child returns the part with a name, which it adds if need be.
func (n *Node) Child(name string) *Node {
	// Most nodes of a call tree have one child, and need no map.
	if len(n.Children) == 1 && n.Children[0].Name == name {
		return n.Children[0]
	}
	if child := n.byName[name]; child != nil {
		return child
	}
	child := &Node{Name: name, Parent: n}
	if len(n.Children) == 1 {
		n.byName = map[string]*Node{n.Children[0].Name: n.Children[0]}
	}
	n.Children = append(n.Children, child)
	if n.byName != nil {
		n.byName[name] = child
	}
	return child
}

// At returns the node at a path below n, which it adds if need be.
func (n *Node) At(path ...string) *Node {
	for _, name := range path {
		n = n.Child(name)
	}
	return n
}

// Add adds to the node and to all above it.
func (n *Node) Add(side Side, value int64) {
	for ; n != nil; n = n.Parent {
		n.Values[side] += value
	}
}

// AddVariance adds to the node and to all above it.
func (n *Node) AddVariance(variance float64) {
	for ; n != nil; n = n.Parent {
		n.Variance += variance
	}
}

// IsKnown reports whether both sides were measured.
func (n *Node) IsKnown() bool { return !n.Unknown[Before] && !n.Unknown[After] }

// Change returns after minus before.
func (n *Node) Change() int64 { return n.Values[After] - n.Values[Before] }

// noiseDeviations is high because a profile has hundreds of stacks, each of which
// may stray by chance.
const noiseDeviations = 3

// Noise returns the largest change that sampling alone would plausibly give.
func (n *Node) Noise() int64 { return int64(noiseDeviations * math.Sqrt(n.Variance)) }

// IsSignificant reports whether the change is more than noise.
func (n *Node) IsSignificant() bool { return n.IsKnown() && magnitude(n.Change()) > n.Noise() }

func magnitude(value int64) int64 { return max(value, -value) }

// Path returns the names from below the ancestor at a depth down to n.
func (n *Node) Path(depth int) []string {
	var path []string
	for ; n.Parent != nil; n = n.Parent {
		path = append(path, n.Name)
	}
	slices.Reverse(path)
	return path[min(depth, len(path)):]
}

// All yields n and all beneath it, each before its parts.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for pending := []*Node{n}; len(pending) > 0; {
			node := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if !yield(node) {
				return
			}
			for _, child := range slices.Backward(node.Children) {
				pending = append(pending, child)
			}
		}
	}
}

// Rank orders all parts by the largest change beneath them, so that a rise and a
// fall that cancel still come first.
func (n *Node) Rank() *Node {
	for _, node := range slices.Backward(slices.Collect(n.All())) {
		node.Largest = 0
		if node.IsSignificant() {
			node.Largest = magnitude(node.Change())
		}
		for _, child := range node.Children {
			if child.Aside == node.Aside {
				node.Largest = max(node.Largest, child.Largest)
			}
		}
		slices.SortFunc(node.Children, func(a, b *Node) int { return cmp.Or(Order(a, b), cmp.Compare(a.Name, b.Name)) })
	}
	return n
}

// Order compares two nodes of a ranked tree; the more telling comes first.
func Order(a, b *Node) int {
	if a.Aside != b.Aside {
		if a.Aside {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(a.Unit, b.Unit), cmp.Compare(b.Largest, a.Largest), cmp.Compare(magnitude(b.Change()), magnitude(a.Change())))
}
