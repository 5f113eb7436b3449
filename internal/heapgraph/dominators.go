package heapgraph

// Dominators are found with the Semi-NCA algorithm (Georgiadis and Tarjan), in
// O(m log n) time for any shape of graph. It works on the numbers of a search,
// and each step takes over the arrays that the step before has finished with,
// because these arrays are most of the program's peak memory.

// dominators returns the immediate dominator of each number, and the array that
// gives each object's number. The three arrays in spare are free for other use.
func (s *search) dominators() (idom, number []uint32, spare [3][]uint32) {
	first := s.cursor
	holders := s.laterHolders(first)

	ancestor := s.node
	copy(ancestor, s.parent)
	semidominators(s.semi, ancestor, first, holders)

	idom = s.parent
	nearestCommonAncestors(idom, s.semi, ancestor, first)
	return idom, s.number, [3][]uint32{s.semi, ancestor, first}
}

// laterHolders lists, for each w, the holders with a higher number, starting at
// first[w]. A holder with a lower number needs no list: it only lowers semi[w].
// Most objects have one holder, their parent, so the lists are short.
func (s *search) laterHolders(first []uint32) []uint32 {
	clear(first)
	s.eachHold(func(v, w uint32) {
		if v > w {
			first[w]++
		} else {
			s.semi[w] = min(s.semi[w], v)
		}
	})
	var total uint32
	for w, count := range first {
		total += count
		first[w] = total
	}
	holders := make([]uint32, total)
	s.eachHold(func(v, w uint32) {
		if v > w {
			first[w]--
			holders[first[w]] = v
		}
	})
	return holders
}

// eachHold visits the strong references that can affect a dominator.
func (s *search) eachHold(visit func(v, w uint32)) {
	for n, class := range s.ClassOf {
		v := s.number[n]
		lowest := s.lowestHeld(v)
		for _, edge := range s.edgesOf(NodeID(n)) {
			if edge.isStrong() {
				if w := s.number[edge]; w >= lowest {
					visit(v, w)
				}
			}
		}
		// Most classes are roots, and no further holder matters to a root.
		if edge := s.classEdge[class]; edge.isStrong() {
			if w := s.number[edge]; w >= lowest && s.semi[w] != 0 {
				visit(v, w)
			}
		}
	}
}

// semidominators completes semi, from the highest number down.
func semidominators(semi, ancestor, first, holders []uint32) {
	// Once w is done, first[w] is not needed again. It then holds the lowest
	// semidominator between w and ancestor[w].
	lowest := first
	end := uint32(len(holders))
	for w := uint32(len(semi) - 1); w > 0; w-- {
		best := semi[w]
		for _, v := range holders[first[w]:end] {
			// Climb through the finished numbers, halving the path on the way.
			for ; v > w; v = ancestor[v] {
				if up := ancestor[v]; up > w {
					lowest[v] = min(lowest[v], lowest[up])
					ancestor[v] = ancestor[up]
				}
				best = min(best, lowest[v])
			}
		}
		end = first[w]
		semi[w], lowest[w] = best, best
	}
}

// nearestCommonAncestors turns each parent into the immediate dominator: the
// parent's nearest dominator that is not numbered above semi[w]. Climbing one
// step at a time is quadratic on deep graphs, so each number also gets a jump
// pointer, spaced as in a skew-binary list.
func nearestCommonAncestors(idom, semi, jump, depth []uint32) {
	jump[0], depth[0] = 0, 0
	for w := 1; w < len(idom); w++ {
		d := idom[w]
		for d > semi[w] {
			if jump[d] >= semi[w] {
				d = jump[d]
			} else {
				d = idom[d]
			}
		}
		idom[w], depth[w], jump[w] = d, depth[d]+1, d
		if j := jump[d]; depth[d]-depth[j] == depth[j]-depth[jump[j]] {
			jump[w] = jump[j]
		}
	}
}
