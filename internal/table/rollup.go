package table

import "strings"

const (
	// mostPlainRows is how many rows a process may have before they are rolled up.
	mostPlainRows = 50
	// rollUpElements reaches a browser's tab, as in malloc/explicit/window-objects/top(URL).
	rollUpElements = 4
)

// rollUp replaces the many small rows of a process, as a browser has, by the deepest
// paths that hold at least notable bytes, and by what is left beside those.
func (t *Tree) rollUp(notable int64) {
	if len(t.Children) <= mostPlainRows {
		return
	}
	paths := &Tree{}
	for _, row := range t.Children {
		elements := strings.Split(row.Name, "/")
		paths.Add(elements[:min(len(elements), rollUpElements)], row.Value, row.Before)
	}
	t.Children, t.byName = nil, nil
	for _, root := range paths.Children {
		t.addNotable(root, root.Name, notable)
	}
}

func (t *Tree) addNotable(node *Tree, path string, notable int64) {
	value, before, name := node.Value, node.Before, path
	for _, part := range node.Children {
		if max(part.Value, -part.Value) >= notable {
			t.addNotable(part, path+"/"+part.Name, notable)
			value, before, name = value-part.Value, before-part.Before, path+"/(the rest)"
		}
	}
	if value != 0 || before != 0 {
		t.Child(name).Add(nil, value, before)
	}
}
