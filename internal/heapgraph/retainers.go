package heapgraph

import (
	"cmp"
	"iter"
	"slices"
)

// Retainer is an object, or a group of objects, that holds a large part of the heap. No byte belongs to two.
type Retainer struct {
	Node NodeID
	// Peers is above 1 when the retainer is many objects of one class that no one
	// object dominates. Node is then the largest.
	Peers int64
	// Rest is set when the larger parts of Node are retainers of their own.
	Rest  bool
	Bytes int64
	// Accumulation is where the bytes fan out: an array, say, or the head of a list.
	Accumulation NodeID
	Contents     []ClassShare // of the accumulation, largest first
}

// ClassShare is the part of some objects that belongs to one class.
type ClassShare struct {
	Class ClassID
	Total
}

// Retainers names the largest holders of strongly reachable memory, largest first.
//
// The largest dominator alone says little: it is usually a class loader or the
// global object. So the search goes down the dominator tree, divides where an
// object holds several large things of different classes, and stops where it holds many
// of one class.
func (h *Heap) Retainers() []Retainer {
	const largeDivisor = 50 // a part is large from 1/50 of the live heap
	s := retainerSearch{Heap: h, large: max(h.TotalWithReach(Strongly).Bytes/largeDivisor, 1)}
	s.startAtTop()
	for len(s.pending) > 0 {
		start := s.pending[0]
		s.pending = s.pending[1:]
		s.descend(start)
	}
	slices.SortFunc(s.found, func(a, b Retainer) int {
		return cmp.Or(cmp.Compare(b.Bytes, a.Bytes), cmp.Compare(a.Node, b.Node))
	})
	return s.found
}

type retainerSearch struct {
	*Heap
	large   int64
	pending []NodeID
	found   []Retainer
}

// Children yields the objects whose dominator is n.
func (h *Heap) Children(n NodeID) iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for child := range h.Dominated(n) {
			if !yield(child) {
				return
			}
		}
	}
}

// Outermost yields the real objects that no other real object dominates.
func (h *Heap) Outermost() iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for groupings := []NodeID{h.Top()}; len(groupings) > 0; groupings = groupings[1:] {
			for n := range h.Dominated(groupings[0]) {
				if h.Class(n).Kind == Synthetic {
					groupings = append(groupings, n)
				} else if !yield(n) {
					return
				}
			}
		}
	}
}

// startAtTop queues the large outermost objects, and reports the classes whose
// small ones are large together.
func (s *retainerSearch) startAtTop() {
	groups := make([]Retainer, len(s.Classes))
	isSmall := func(n NodeID) bool { return s.reach[n] == Strongly && s.Retained(n) < s.large }
	for n := range s.Outermost() {
		if isSmall(n) {
			group := &groups[s.ClassOf[n]]
			if group.Peers == 0 || s.largerFirst(n, group.Node) < 0 {
				group.Node, group.Accumulation = n, n
			}
			group.Peers++
			group.Bytes += s.Retained(n)
		} else if s.reach[n] == Strongly {
			s.pending = append(s.pending, n)
		}
	}
	for class, group := range groups {
		if group.Bytes < s.large {
			continue
		}
		contents := s.newTally()
		for n := range s.Outermost() {
			if s.ClassOf[n] == ClassID(class) && isSmall(n) {
				contents.addSubtree(n)
			}
		}
		group.Contents = contents.shares()
		s.found = append(s.found, group)
	}
}

func isMostOf(part, whole int64) bool { return 2*part >= whole }

// descend follows the largest child down from start, until it finds a retainer or several large children.
func (s *retainerSearch) descend(start NodeID) {
	accumulation := start
	for at := start; ; {
		// A backing store may have given its size to its owner, whose name says more.
		if s.Shallow(at) > 0 {
			accumulation = at
		}
		parts, bytes := s.largeChildren(at)
		isScope := s.Class(at).Kind == Scope
		switch {
		case !isMostOf(bytes, s.Retained(at)), !isScope && (s.areAlike(parts) || s.IsLinked(at)):
			s.found = append(s.found, Retainer{
				Node: start, Peers: 1, Bytes: s.Retained(start),
				Accumulation: accumulation, Contents: s.Contents(accumulation),
			})
			return
		case len(parts) == 1 && !isScope && isMostOf(bytes, s.Retained(start)):
			at = parts[0]
		default:
			s.pending = append(s.pending, parts...)
			s.reportRest(at, s.Retained(at)-bytes)
			return
		}
	}
}

func (s *retainerSearch) largeChildren(n NodeID) (parts []NodeID, bytes int64) {
	for child, retained := range s.Dominated(n) {
		if retained >= s.large {
			parts = append(parts, child)
			bytes += retained
		}
	}
	return parts, bytes
}

func (s *retainerSearch) reportRest(n NodeID, bytes int64) {
	if bytes < s.large {
		return
	}
	contents := s.newTally()
	contents.add(n)
	for child, retained := range s.Dominated(n) {
		if retained < s.large {
			contents.addSubtree(child)
		}
	}
	s.found = append(s.found, Retainer{
		Node: n, Peers: 1, Rest: true, Bytes: bytes, Accumulation: n, Contents: contents.shares(),
	})
}

// areAlike reports whether parts look like the elements of one collection.
func (s *retainerSearch) areAlike(parts []NodeID) bool {
	const minElements = 4
	return len(parts) >= minElements && !slices.ContainsFunc(parts, func(n NodeID) bool {
		return s.ClassOf[n] != s.ClassOf[parts[0]] || s.Class(n).Kind == Scope
	})
}

// IsLinked reports whether n heads a list or a tree: going on to the largest
// part, the same field of the same class comes up again and again. Unlike with
// maps that hold smaller maps, each time a third of the bytes is still ahead.
func (h *Heap) IsLinked(n NodeID) bool {
	const lookAhead, repeats, shareDivisor = 48, 3, 3
	class, link, ahead, seen := h.ClassOf[n], Label(0), h.Retained(n), 0
	for step := 0; step < lookAhead && seen < repeats; step++ {
		next := h.largestChild(n)
		if next == None || shareDivisor*h.Retained(n) < ahead {
			return false
		}
		if h.ClassOf[n] == class {
			ahead = h.Retained(n)
			if label := h.labelBetween(n, next).pattern(); step == 0 {
				link = label
			} else if label == link {
				seen++
			}
		}
		n = next
	}
	return seen == repeats
}

// tally counts objects by class.
type tally struct {
	*Heap
	totals []Total
}

func (h *Heap) newTally() tally { return tally{h, make([]Total, len(h.Classes))} }

func (t tally) add(n NodeID) { t.totals[t.ClassOf[n]].add(t.Shallow(n)) }

func (t tally) addSubtree(n NodeID) {
	for retained := range t.Subtree(n) {
		t.add(retained)
	}
}

func (t tally) shares() []ClassShare {
	var shares []ClassShare
	for class, total := range t.totals {
		if total.Bytes > 0 {
			shares = append(shares, ClassShare{ClassID(class), total})
		}
	}
	slices.SortStableFunc(shares, func(a, b ClassShare) int { return cmp.Compare(b.Bytes, a.Bytes) })
	return shares
}

// Contents divides all that n retains by class, largest first.
func (h *Heap) Contents(n NodeID) []ClassShare {
	contents := h.newTally()
	contents.addSubtree(n)
	return contents.shares()
}
