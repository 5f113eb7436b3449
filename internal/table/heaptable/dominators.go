package heaptable

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/tree"
	"github.com/memcensus/memcensus/internal/units"
)

// dominatorsTable lists the tree, or the part from the focus down, with each
// object ahead of those that it dominates and the largest of them first.
func dominatorsTable(q Query) *table.Table {
	type row struct {
		node  heapgraph.NodeID
		depth uint32
	}
	rows := func(yield func(row) bool) {
		var pending []row
		push := func(objects iter.Seq[heapgraph.NodeID], depth uint32) {
			for _, n := range slices.Backward(q.Largest(objects, q.Limit)) {
				pending = append(pending, row{n, depth})
			}
		}
		if q.Focus == heapgraph.None {
			push(q.Children(q.Top()), 0)
		} else {
			pending = []row{{q.Focus, 0}}
		}
		for len(pending) > 0 {
			next := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			if !yield(next) {
				return
			}
			push(q.Children(next.node), next.depth+1)
		}
	}
	return newTable("dominators", "", objectFields(q, func(r row) heapgraph.NodeID { return r.node },
		table.Of("depth", table.Count, func(r row) any { return int64(r.depth) }),
	), rows)
}

// DominatorTree returns the tree for display. Small and repeated objects are summed
// by class, and a list or a very deep branch ends in a summary of what it holds.
func (q Query) DominatorTree() *tree.Sum {
	const largeDivisor = 100 // an object gets a row of its own from 1/100 of the tree
	if q.Focus != heapgraph.None {
		return treeBuilder{q, max(q.Retained(q.Focus)/largeDivisor, 1)}.branch(q.Focus, 0)
	}
	root := &tree.Sum{Name: "all objects", Value: q.Total().Bytes}
	root.Children = treeBuilder{q, max(root.Value/largeDivisor, 1)}.parts(q.Outermost(), 0)
	return root
}

type treeBuilder struct {
	Query
	large int64
}

func (m treeBuilder) branch(n heapgraph.NodeID, depth int) *tree.Sum {
	const maxDepth = 9
	root := &tree.Sum{Name: m.name(n) + " " + m.idText(n), Value: m.Retained(n)}
	if depth < maxDepth && !m.IsLinked(n) {
		root.Children = m.parts(m.Children(n), depth+1)
		return root
	}
	for _, share := range m.Contents(n) {
		root.Children = append(root.Children,
			&tree.Sum{Name: Several(share.Count, m.Classes[share.Class].Name) + ", in all", Value: share.Bytes})
	}
	return root
}

func (m treeBuilder) parts(objects iter.Seq[heapgraph.NodeID], depth int) []*tree.Sum {
	const maxPerClass = 3
	var large []heapgraph.NodeID
	summed := map[heapgraph.ClassID]heapgraph.Total{}
	sum := func(n heapgraph.NodeID) {
		summed[m.ClassOf[n]] = summed[m.ClassOf[n]].Plus(heapgraph.Total{Count: 1, Bytes: m.Retained(n)})
	}
	for n := range objects {
		if m.Retained(n) < m.large {
			sum(n)
		} else {
			large = append(large, n)
		}
	}

	var parts []*tree.Sum
	shown := map[heapgraph.ClassID]int{}
	for _, n := range m.Largest(slices.Values(large), 0) {
		shown[m.ClassOf[n]]++
		if shown[m.ClassOf[n]] > maxPerClass && m.Class(n).Kind != heapgraph.Scope {
			sum(n)
		} else {
			parts = append(parts, m.branch(n, depth))
		}
	}
	for class, total := range summed {
		parts = append(parts, &tree.Sum{Name: Several(total.Count, m.Classes[class].Name), Value: total.Bytes})
	}
	slices.SortFunc(parts, func(a, b *tree.Sum) int {
		return cmp.Or(cmp.Compare(b.Value, a.Value), cmp.Compare(a.Name, b.Name))
	})
	return parts
}

// Several returns the label for a number of objects of one class, such as "Order ×600".
func Several(count int64, class string) string {
	if count == 1 {
		return class
	}
	return fmt.Sprintf("%s ×%s", class, units.Count(count))
}
