// Package ownership charges every byte that providers report to one node.
//
// A node's size is what it covers, and several nodes may cover the same byte.
// Its effective size is what it is charged, so effective sizes can be added
// across trees and processes. docs/ownership.md states the rules.
package ownership

import (
	"slices"
	"sort"

	"github.com/memcensus/memcensus/internal/model"
)

// Index is a position in Graph.Nodes.
type Index = int32

// None is the Index of no node.
const None Index = -1

// Unspecified names the leaf that holds what a node's children leave unexplained.
const Unspecified = "<unspecified>"

// Graph is the nodes of one dump with their sizes worked out. It is immutable
// once built, and shares memory with the reports that it was built from.
type Graph struct {
	// Nodes has the global nodes first, under Proc 0, and then those of each
	// process by Proc. Each forest is in depth-first order, siblings by name.
	Nodes []Node
	// SharedFootprint is each process's part of the shared-memory segments.
	SharedFootprint map[model.ProcessID]int64
	// Problems says what was wrong with each process's report.
	Problems map[model.ProcessID][]string

	owners ownerLists
	shares []float64 // parallel to owners.all
}

// Node is a reported node, an ancestor that its path implies, or an
// Unspecified leaf.
type Node struct {
	Proc       model.ProcessID
	Parent     Index
	Path       string
	Owns       Index
	Importance int32 // of the edge to Owns
	Leaf       bool
	// View is true if Size is no claim on memory, and must not be added to others.
	View bool
	Size model.Amount
	// Unit is that of Size, and empty for bytes. Kind is what all the leaves of a
	// plain tree's node have in common.
	Unit string
	Kind model.Kind
	// Effective is meaningful exactly when Size is known and View is false. Only
	// in a plain tree can it be negative.
	Effective float64
	// Entries is sorted by name, and includes what was summed or borrowed.
	Entries []model.Entry
	// Reported is nil for implied and Unspecified nodes. If the path was
	// mentioned more than once, it is the merger of the mentions, and
	// its Entries may repeat a name.
	Reported *model.Node
}

// Portion is what one owner got of the node that it owns. The owner passes
// part of it on if it has owners itself.
type Portion struct {
	Owner      Index
	Importance int32
	Bytes      float64
}

// Of returns the span of Nodes that belongs to proc.
func (g *Graph) Of(proc model.ProcessID) (first, end Index) {
	return span(len(g.Nodes), func(n int) model.ProcessID { return g.Nodes[n].Proc }, proc)
}

// Owners returns the nodes that own n, in the order in which they were served:
// the most important first, and among equals the smallest. Callers must not
// modify the result.
func (g *Graph) Owners(n Index) []Index { return g.owners.of(n) }

// Split returns how n was shared out, in the order of Owners.
func (g *Graph) Split(n Index) []Portion {
	var portions []Portion
	shares := g.shares[g.owners.first[n]:]
	for i, owner := range g.owners.of(n) {
		portions = append(portions, Portion{owner, g.Nodes[owner].Importance, shares[i]})
	}
	return portions
}

func span(count int, procOf func(n int) model.ProcessID, proc model.ProcessID) (first, end Index) {
	return Index(sort.Search(count, func(n int) bool { return procOf(n) >= proc })),
		Index(sort.Search(count, func(n int) bool { return procOf(n) > proc }))
}

// ownerLists holds the owners of every node in one slice.
type ownerLists struct {
	first []int32 // one entry per node, plus a final end marker
	all   []Index
}

func (o ownerLists) of(n Index) []Index { return o.all[o.first[n]:o.first[n+1]:o.first[n+1]] }

func listOwners(owns []Index) ownerLists {
	first := make([]int32, len(owns)+1)
	for _, target := range owns {
		if target != None {
			first[target]++
		}
	}
	for n := range owns {
		first[n+1] += first[n]
	}
	// Each entry of first marks the end of its list, until the list is filled from the back.
	all := make([]Index, first[len(owns)])
	for n, target := range slices.Backward(owns) {
		if target != None {
			first[target]--
			all[first[target]] = Index(n)
		}
	}
	return ownerLists{first, all}
}
