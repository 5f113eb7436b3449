// Package tree is a generic trie: a tree in which the children of a node have distinct names.
package tree

import (
	"iter"
	"slices"
)

// Node is a named value and its children. The zero value is an empty root.
type Node[V any] struct {
	Name  string
	Value V
	// Parent is nil for a root. Child sets it.
	Parent   *Node[V]
	Children []*Node[V]
	byName   map[string]*Node[V]
}

// mostUnindexed is how many children are searched one by one. Most nodes have few, and need no map.
const mostUnindexed = 8

// Find returns the child with a name, or nil.
func (n *Node[V]) Find(name string) *Node[V] {
	if n.byName != nil {
		return n.byName[name]
	}
	for _, child := range n.Children {
		if child.Name == name {
			return child
		}
	}
	return nil
}

// Lookup returns the node at a path below n, or nil.
func (n *Node[V]) Lookup(path ...string) *Node[V] {
	for i := 0; i < len(path) && n != nil; i++ {
		n = n.Find(path[i])
	}
	return n
}

// Child returns the child with a name, and adds it if there is none.
func (n *Node[V]) Child(name string) *Node[V] {
	if child := n.Find(name); child != nil {
		return child
	}
	child := &Node[V]{Name: name, Parent: n}
	n.Children = append(n.Children, child)
	if n.byName != nil {
		n.byName[name] = child
	} else if len(n.Children) > mostUnindexed {
		n.byName = map[string]*Node[V]{}
		for _, sibling := range n.Children {
			n.byName[sibling.Name] = sibling
		}
	}
	return child
}

// At returns the node at a path below n, and adds the nodes that are missing.
func (n *Node[V]) At(path ...string) *Node[V] {
	for _, name := range path {
		n = n.Child(name)
	}
	return n
}

// Prune removes the node's children, and returns them.
func (n *Node[V]) Prune() []*Node[V] {
	children := n.Children
	n.Children, n.byName = nil, nil
	return children
}

// Path returns the names from below the root down to n.
func (n *Node[V]) Path() []string {
	path := []string{}
	for ; n.Parent != nil; n = n.Parent {
		path = append(path, n.Name)
	}
	slices.Reverse(path)
	return path
}

// Up yields n and then its ancestors.
func (n *Node[V]) Up() iter.Seq[*Node[V]] {
	return func(yield func(*Node[V]) bool) {
		for node := n; node != nil && yield(node); {
			node = node.Parent
		}
	}
}

// All yields n and its descendants, each before its children. The loop's body may change
// the children of the node that it is given.
func (n *Node[V]) All() iter.Seq[*Node[V]] {
	return func(yield func(*Node[V]) bool) {
		for pending := []*Node[V]{n}; len(pending) > 0; {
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

// HasLoneChild reports whether the node has exactly one child.
func (n *Node[V]) HasLoneChild() bool { return len(n.Children) == 1 }

// Chain folds nodes into one line of a display. It steps from n to the first child for as long as
// merges accepts the parent, and returns the names passed, n's included, and the last node.
// HasLoneChild is the usual test.
func (n *Node[V]) Chain(merges func(parent *Node[V]) bool) (names []string, last *Node[V]) {
	names = []string{n.Name}
	for len(n.Children) > 0 && merges(n) {
		n = n.Children[0]
		names = append(names, n.Name)
	}
	return names, n
}
