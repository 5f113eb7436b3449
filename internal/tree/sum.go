package tree

import (
	"cmp"
	"slices"
)

// Sum is a tree of amounts, in which a node's value includes those of its children.
type Sum = Node[int64]

// Add adds an amount to a node and to its ancestors.
func Add(n *Sum, amount int64) {
	for node := range n.Up() {
		node.Value += amount
	}
}

// SortBySize orders all children, the largest absolute value first and ties by name. It returns root.
func SortBySize(root *Sum) *Sum {
	for node := range root.All() {
		slices.SortFunc(node.Children, func(a, b *Sum) int {
			return cmp.Or(cmp.Compare(max(b.Value, -b.Value), max(a.Value, -a.Value)), cmp.Compare(a.Name, b.Name))
		})
	}
	return root
}
