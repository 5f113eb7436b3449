package explain

import (
	"strings"

	"github.com/memcensus/memcensus/internal/tree"
)

const (
	// mostPlainRows is how many rows a process may have before they are rolled up.
	mostPlainRows = 50
	// rollUpElements reaches a browser's tab, as in malloc/explicit/window-objects/top(URL).
	rollUpElements = 4
	// notablePart divides the footprint, and gives the least that a path must hold to keep its own row.
	notablePart = 33
)

// rollUp replaces the many small rows of a process, as a browser has, by the deepest paths that hold
// at least notable bytes, and by what is left beside those. It keeps before, which may be nil, in step.
func rollUp(process *tree.Sum, before map[*tree.Sum]int64, notable int64) {
	if len(process.Children) <= mostPlainRows {
		return
	}
	type sizes struct{ now, before int64 }
	paths := &tree.Node[sizes]{}
	for _, row := range process.Prune() {
		elements := strings.Split(row.Name, "/")
		for node := range paths.At(elements[:min(len(elements), rollUpElements)]...).Up() {
			node.Value = sizes{node.Value.now + row.Value, node.Value.before + before[row]}
		}
		delete(before, row)
	}
	var add func(node *tree.Node[sizes], path string)
	add = func(node *tree.Node[sizes], path string) {
		rest, name := node.Value, path
		for _, part := range node.Children {
			if max(part.Value.now, -part.Value.now) >= notable {
				add(part, path+"/"+part.Name)
				rest, name = sizes{rest.now - part.Value.now, rest.before - part.Value.before}, path+"/(the rest)"
			}
		}
		if rest.now != 0 {
			process.Child(name).Value += rest.now
		}
		if rest.before != 0 {
			before[process.Child(name)] += rest.before
		}
	}
	for _, root := range paths.Children {
		add(root, root.Name)
	}
}
