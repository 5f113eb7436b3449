package ownership

import "slices"

// spreadWeakness marks every node that is to vanish: the weak ones, implied
// nodes with none but weak children, and whatever lies below or owns one of these.
func (r *resolver) spreadWeakness() {
	for n := last(r.nodes); n >= 0; n-- {
		if parent := r.nodes[n].Parent; !r.weak[n] && parent != None && r.nodes[parent].Reported == nil {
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
	owners := listOwners(r.nodes)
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
	moved := make([]Index, len(r.nodes))
	var kept Index
	for n, weak := range r.weak {
		if !weak {
			moved[n] = kept
			kept++
		}
	}
	for n, weak := range r.weak {
		if !weak {
			r.nodes[n].renumber(moved)
			r.nodes[moved[n]], r.claimant[moved[n]] = r.nodes[n], r.claimant[n]
		}
	}
	r.nodes, r.claimant, r.weak = r.nodes[:kept], r.claimant[:kept], nil
}
