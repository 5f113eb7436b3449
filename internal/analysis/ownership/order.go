package ownership

import "github.com/memcensus/memcensus/internal/model"

// successors returns the nodes whose size depends on that of n. Either may be None.
func (r *resolver) successors(n Index) [2]Index { return [2]Index{r.parent[n], r.owns[n]} }

// breakCycles drops the edges that form cycles, and returns the nodes in an
// order in which each comes after its children and its owners.
func (r *resolver) breakCycles() []Index {
	order := r.dependencyOrder()
	// Edges that reach into another process go first. If that is enough, the
	// process that they reached into keeps its own edges.
	for _, onlyForeign := range []bool{true, false} {
		if Index(len(order)) == r.count() {
			break
		}
		component := r.components()
		for n := range r.count() {
			target, claimant := r.owns[n], r.claimant[n]
			if target == None || component[n] != component[target] {
				continue
			}
			if !onlyForeign || r.isForeign(n, claimant) || r.isForeign(target, claimant) {
				r.problems.add(claimant, cycle, r.path(n), r.path(target))
				r.owns[n], r.importance[n] = None, 0
			}
		}
		order = r.dependencyOrder()
	}
	return order
}

// isForeign reports whether n belongs to some process other than proc.
func (r *resolver) isForeign(n Index, proc model.ProcessID) bool {
	return r.proc(n) != proc && r.proc(n) != 0
}

// dependencyOrder leaves out the nodes that wait for a cycle. It stays close to
// the reverse of the nodes' own order, which is kind to the processor's cache.
func (r *resolver) dependencyOrder() []Index {
	waiting := make([]int32, r.count())
	for n := range r.count() {
		for _, next := range r.successors(n) {
			if next != None {
				waiting[next]++
			}
		}
	}
	order := make([]Index, 0, r.count())
	for cursor := r.count() - 1; cursor >= 0; cursor-- {
		if waiting[cursor] > 0 {
			continue
		}
		order = append(order, cursor)
		for i := len(order) - 1; i < len(order); i++ {
			for _, next := range r.successors(order[i]) {
				if next == None {
					continue
				}
				// The cursor will come to the others by itself.
				waiting[next]--
				if waiting[next] == 0 && next > cursor {
					order = append(order, next)
				}
			}
		}
	}
	return order
}

// components labels the nodes so that two have the same label exactly if each
// depends on the other. This is Tarjan's algorithm.
func (r *resolver) components() []int32 {
	type visit struct {
		node     Index
		followed int32 // how many of its successors
		lowest   int32 // the earliest number among the open nodes that it reaches
	}
	var (
		number    = make([]int32, r.count()) // from 1, in the order of visiting
		component = make([]int32, r.count()) // 0 while the node is open
		visited   int32
		open      []Index
		trail     []visit
	)
	enter := func(n Index) {
		visited++
		number[n] = visited
		open, trail = append(open, n), append(trail, visit{node: n, lowest: visited})
	}
	leave := func(v visit) {
		trail = trail[:len(trail)-1]
		if v.lowest < number[v.node] {
			caller := &trail[len(trail)-1]
			caller.lowest = min(caller.lowest, v.lowest)
			return
		}
		for component[v.node] == 0 {
			component[open[len(open)-1]], open = v.lowest, open[:len(open)-1]
		}
	}
	for start := range r.count() {
		if number[start] == 0 {
			enter(start)
		}
		for len(trail) > 0 {
			v := &trail[len(trail)-1]
			successors := r.successors(v.node)
			if int(v.followed) == len(successors) {
				leave(*v)
				continue
			}
			next := successors[v.followed]
			v.followed++
			switch {
			case next == None:
			case number[next] == 0:
				enter(next)
			case component[next] == 0:
				v.lowest = min(v.lowest, number[next])
			}
		}
	}
	return component
}
