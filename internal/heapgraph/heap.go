package heapgraph

import (
	"cmp"
	"iter"
	"slices"
	"sync"
)

// Heap is a graph with its dominators, retained sizes and shortest paths. It is immutable, so goroutines may share it.
type Heap struct {
	*Graph
	dominatorTree
	shortestPaths

	ByClass    []ClassTotal // indexed by ClassID
	Duplicates []Duplicate  // most wasteful first
}

// Total is a number of objects and the sum of their shallow sizes.
type Total struct{ Count, Bytes int64 }

func (t *Total) add(bytes int64) {
	t.Count++
	t.Bytes += bytes
}

// Plus returns the sum of two totals.
func (t Total) Plus(other Total) Total { return Total{t.Count + other.Count, t.Bytes + other.Bytes} }

// ClassTotal sums the instances of a class.
type ClassTotal struct {
	Total
	ByReach [len(Reaches)]Total
	Native  int64
	// Retained sums the instances that no other instance dominates.
	Retained int64
}

// Analyze finds the dominators, retained sizes and shortest paths of g.
func Analyze(g *Graph, options Options) *Heap {
	h := &Heap{Graph: g}
	var background sync.WaitGroup

	options.Report("finding dominators", 0, 0)
	g.reclaim()
	background.Go(func() { h.Duplicates = findDuplicates(g) })
	h.dominatorTree = newDominatorTree(g)
	background.Wait()

	options.Report("finding paths", 0, 0)
	g.reclaim()
	background.Go(func() { h.shortestPaths = findShortestPaths(g) })
	retained := h.retainedByGroup(len(g.Classes), func(n NodeID) int { return int(g.ClassOf[n]) })
	background.Wait()

	h.sumClasses(retained)
	g.reclaim()
	return h
}

func (h *Heap) sumClasses(retained []int64) {
	h.ByClass = make([]ClassTotal, len(h.Classes))
	for n := range h.Nodes() {
		h.ByClass[h.ClassOf[n]].ByReach[h.reach[n]].add(h.Shallow(n))
	}
	for n, bytes := range h.Native {
		h.ByClass[h.ClassOf[n]].Native += bytes
	}
	for c := range h.ByClass {
		class := &h.ByClass[c]
		class.Retained = retained[c]
		for _, part := range class.ByReach {
			class.Total = class.Plus(part)
		}
	}
}

// Total returns all objects, reachable or not.
func (h *Heap) Total() Total { return Total{int64(h.Len()), h.Retained(h.Top())} }

// TotalWithReach sums the objects that have exactly the given reachability.
func (h *Heap) TotalWithReach(reach Reach) Total {
	var total Total
	for _, class := range h.ByClass {
		total = total.Plus(class.ByReach[reach])
	}
	return total
}

// SpaceTotal is the part of some objects that lies in one of a dump's heaps.
type SpaceTotal struct {
	Name string
	Total
}

// BySpace divides objects among the dump's heaps, largest first. It is empty if
// the dump has only one.
func (g *Graph) BySpace(objects iter.Seq[NodeID]) []SpaceTotal {
	if len(g.Spaces) == 0 {
		return nil
	}
	var totals []SpaceTotal
	position := map[string]int{}
	for n := range objects {
		name := g.SpaceOf(n)
		i, ok := position[name]
		if !ok {
			i, position[name] = len(totals), len(totals)
			totals = append(totals, SpaceTotal{Name: name})
		}
		totals[i].add(g.Shallow(n))
	}
	slices.SortStableFunc(totals, func(a, b SpaceTotal) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return totals
}

func (h *Heap) largerFirst(a, b NodeID) int {
	return cmp.Or(cmp.Compare(h.Retained(b), h.Retained(a)), cmp.Compare(a, b))
}

// Largest returns the limit objects that retain most, in that order, with ties
// in the order of the file. A limit of 0 returns them all.
func (h *Heap) Largest(objects iter.Seq[NodeID], limit int) []NodeID {
	var best []NodeID
	cut := None // the smallest object that was kept when the list was last trimmed
	trim := func() {
		slices.SortFunc(best, h.largerFirst)
		if limit > 0 && len(best) > limit {
			best, cut = best[:limit], best[limit-1]
		}
	}
	for n := range objects {
		if cut != None && h.largerFirst(n, cut) > 0 {
			continue
		}
		best = append(best, n)
		if limit > 0 && len(best)/2 > limit {
			trim()
		}
	}
	trim()
	return best
}
