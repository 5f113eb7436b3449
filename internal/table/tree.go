package table

import (
	"cmp"
	"slices"
)

// Tree is an amount and its parts.
type Tree struct {
	Name  string
	Value int64
	// Before is the value at the start of the recording.
	Before   int64
	Children []*Tree
	byName   map[string]*Tree
}

// Child returns the part with a name, which it adds if need be.
func (t *Tree) Child(name string) *Tree {
	// Most nodes of a call tree have one child, and need no map.
	if len(t.Children) == 1 && t.Children[0].Name == name {
		return t.Children[0]
	}
	child := t.byName[name]
	if child != nil {
		return child
	}
	child = &Tree{Name: name}
	if len(t.Children) == 1 {
		t.byName = map[string]*Tree{t.Children[0].Name: t.Children[0]}
	}
	t.Children = append(t.Children, child)
	if t.byName != nil {
		t.byName[name] = child
	}
	return child
}

// Add adds to the tree and to each node along path.
func (t *Tree) Add(path []string, value, before int64) {
	for node := t; ; node, path = node.Child(path[0]), path[1:] {
		node.Value += value
		node.Before += before
		if len(path) == 0 {
			return
		}
	}
}

// Sort orders all parts by size, whatever the sign, and ties by name.
func (t *Tree) Sort() *Tree {
	for pending := []*Tree{t}; len(pending) > 0; {
		node := pending[len(pending)-1]
		slices.SortFunc(node.Children, func(a, b *Tree) int {
			return cmp.Or(cmp.Compare(max(b.Value, -b.Value), max(a.Value, -a.Value)), cmp.Compare(a.Name, b.Name))
		})
		pending = append(pending[:len(pending)-1], node.Children...)
	}
	return t
}
