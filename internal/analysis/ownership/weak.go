package ownership

import "slices"

// spreadWeakness marks every node that is to vanish: the weak ones, implied
// nodes with none but weak children, and whatever lies below or owns one of these.
func (r *resolver) spreadWeakness() {
	for n := r.count() - 1; n >= 0; n-- {
		if parent := r.parent[n]; !r.weak[n] && parent != None && !r.origin[parent].reported {
			r.weak[parent] = false
		}
	}
	var pending []Index
	for n, weak := range r.weak {
		if weak {
			pending = append(pending, Index(n))
		}
	}
	if len(pending) == 0 {
		return
	}
	r.findEnds()
	owners := listOwners(r.owns)
	weaken := func(n Index) {
		if !r.weak[n] {
			r.weak[n] = true
			pending = append(pending, n)
		}
	}
	for len(pending) > 0 {
		n := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		for child := range r.children(n) {
			weaken(child)
		}
		for _, owner := range owners.of(n) {
			weaken(owner)
		}
	}
}

// removeWeak closes the gaps that weak nodes leave. No other node refers to one.
func (r *resolver) removeWeak() {
	if !slices.Contains(r.weak, true) {
		return
	}
	moved := make([]Index, r.count())
	var kept Index
	for n, weak := range r.weak {
		if !weak {
			moved[n] = kept
			kept++
		}
	}
	for n, weak := range r.weak {
		if to := moved[n]; !weak {
			r.parent[to], r.owns[to] = renumber(r.parent[n], moved), renumber(r.owns[n], moved)
			r.origin[to], r.size[to] = r.origin[n], r.size[n]
			r.importance[to], r.claimant[to] = r.importance[n], r.claimant[n]
		}
	}
	r.parent, r.owns, r.origin, r.size = r.parent[:kept], r.owns[:kept], r.origin[:kept], r.size[:kept]
	r.importance, r.claimant, r.weak = r.importance[:kept], r.claimant[:kept], nil
}
