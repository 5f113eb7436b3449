package ownership

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// mostInherited limits the entries that a node gets from other nodes. Without
// it, a small report could make each of many nodes hold each of many names.
const mostInherited = 256

// completeEntries sums numbers up the trees. In between, global nodes lend
// what they know, so that it is summed in their owners' trees too.
func (r *resolver) completeEntries(nodes []Node, moved []Index) {
	if !slices.ContainsFunc(nodes, func(node Node) bool { return len(node.Entries) > 0 }) {
		return
	}
	_, globals := r.nodesOf(0)
	r.sumEntries(nodes, moved, 0, globals)
	r.lendEntries(nodes, moved, globals)
	r.sumEntries(nodes, moved, globals, r.count())
}

// lendEntries gives the direct owners of global nodes the entries that they lack.
func (r *resolver) lendEntries(nodes []Node, moved []Index, globals Index) {
	loans := make([][]model.Entry, globals) // fixed first, so that no node passes on what it has borrowed
	for n := range globals {
		loans[n] = nodes[moved[n]].Entries
	}
	for n, loan := range loans {
		for _, o := range r.owners.of(Index(n)) {
			owner := &nodes[moved[o]]
			owner.Entries = union(owner.Entries, loan[:min(len(loan), mostInherited)])
			if len(loan) > mostInherited {
				r.problems.add(0, manyEntries, owner.Path)
			}
		}
	}
}

func (r *resolver) sumEntries(nodes []Node, moved []Index, first, end Index) {
	var sums []model.Entry
	for n := end - 1; n >= first; n-- {
		if r.isLeaf(n) {
			continue
		}
		node := &nodes[moved[n]]
		sums = sums[:0]
		for child := range r.children(n) {
			if child%batchSize == 0 {
				touchEntries(batchAt(nodes, int(moved[child])))
			}
			entries := nodes[moved[child]].Entries
			for i := range entries {
				sums = r.addEntry(sums, &entries[i], node)
			}
		}
		switch firstChild := nodes[moved[n+1]].Entries; {
		case len(sums) == 0:
		case slices.Equal(sums, firstChild): // as all along a chain of implied nodes
			node.Entries = union(node.Entries, firstChild)
		default:
			node.Entries = union(node.Entries, slices.Clone(sums))
		}
	}
}

// addEntry adds an entry of one of parent's children to sums, which is sorted.
func (r *resolver) addEntry(sums []model.Entry, entry *model.Entry, parent *Node) []model.Entry {
	if entry.IsText || entry.Name == "size" || entry.Name == "effective_size" {
		return sums
	}
	if _, hasOwn := findEntry(parent.Entries, entry.Name); hasOwn {
		return sums
	}
	i, found := findEntry(sums, entry.Name)
	if !found {
		if len(sums) == mostInherited {
			r.problems.add(parent.Proc, manyEntries, parent.Path)
			return sums
		}
		return slices.Insert(sums, i, *entry)
	}
	sum := &sums[i]
	if sum.Unit != entry.Unit && sum.Unit != "" {
		r.problems.add(parent.Proc, mixedUnits, entry.Name, parent.Path)
		sum.Unit = ""
	}
	total := model.SaturatingSum(sum.Number, entry.Number)
	if total != sum.Number+entry.Number {
		r.problems.add(parent.Proc, entryOverflow, entry.Name, parent.Path)
	}
	sum.Number = total
	return sums
}

func findEntry(sorted []model.Entry, name string) (int, bool) {
	return slices.BinarySearchFunc(sorted, name, func(e model.Entry, name string) int { return strings.Compare(e.Name, name) })
}

// union returns own, with those of others that have a new name. All three are
// sorted, and the result may be one of the arguments.
func union(own, others []model.Entry) []model.Entry {
	switch {
	case len(others) == 0:
		return own
	case len(own) == 0:
		return others
	}
	return sortEntries(slices.Concat(own, others))
}

// byName returns the first entry of each name, sorted. It copies only if it must.
func byName(entries []model.Entry) []model.Entry {
	for i := 1; i < len(entries); i++ {
		if entries[i-1].Name >= entries[i].Name {
			return sortEntries(slices.Clone(entries))
		}
	}
	return entries
}

func sortEntries(entries []model.Entry) []model.Entry {
	slices.SortStableFunc(entries, func(a, b model.Entry) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(entries, func(a, b model.Entry) bool { return a.Name == b.Name })
}
