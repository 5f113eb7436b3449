package heapgraph

import "slices"

// Path is a chain of references from a root to an object. It is empty for an unreachable object.
type Path struct {
	RootKind string
	Steps    []Step // the first is the root, and has no label
}

// Step is an object on a path, and the reference that leads to it.
type Step struct {
	Reference
	// Skipped counts the steps that were folded away before this one.
	Skipped int
	// Repeats is set if those steps only repeat the ones before them.
	Repeats bool
}

// PathTo returns the shortest of the strongest paths from a root to n.
func (h *Heap) PathTo(n NodeID) Path {
	return h.pathTo(n, func([]NodeID, int) int { return 0 })
}

// pathTo returns the path to n, without the steps that skip counts after each one that is kept.
func (h *Heap) pathTo(n NodeID, skip func(chain []NodeID, i int) int) (path Path) {
	if h.reach[n] == Unreachable {
		return path
	}
	var chain []NodeID
	for ; n != None; n = h.previous[n] {
		chain = append(chain, n)
	}
	slices.Reverse(chain)
	path.RootKind = h.RootKind(chain[0])
	for i, skipped := 0, 0; i < len(chain); i += skipped + 1 {
		path.Steps = append(path.Steps, Step{Reference{chain[i], h.labelAt(chain, i)}, skipped, skipped > 0})
		skipped = skip(chain, i)
	}
	return path
}

// FoldedPathTo returns PathTo's path, shortened for display: a stretch that repeats,
// such as the links of a list, is shown once, and of a path that is still long only the two ends.
func (h *Heap) FoldedPathTo(n NodeID) Path {
	const ends = 12
	path := h.pathTo(n, h.repetitionAfter)
	if steps := path.Steps; len(steps) > 2*ends+1 {
		resume := &steps[len(steps)-ends]
		for _, step := range steps[ends : len(steps)-ends] {
			resume.Skipped += step.Skipped + 1
		}
		resume.Repeats = false
		path.Steps = slices.Delete(steps, ends, len(steps)-ends)
	}
	return path
}

// RootKind returns why n is a root, or "" if it is none.
func (g *Graph) RootKind(n NodeID) string {
	for _, root := range g.Roots {
		if root.Node == n {
			return root.Kind
		}
	}
	return ""
}

// labelAt returns the label of the reference that leads to chain[i]. A root has none.
func (h *Heap) labelAt(chain []NodeID, i int) Label {
	if i == 0 {
		return 0
	}
	return h.labelBetween(chain[i-1], chain[i])
}

// repetitionAfter counts the steps after i that only repeat the last few,
// leaving out the final one of them, so that the reader sees where the stretch ends.
func (h *Heap) repetitionAfter(chain []NodeID, i int) int {
	const longestPeriod, worthFolding = 4, 3
	alike := func(a, b int) bool {
		return h.ClassOf[chain[a]] == h.ClassOf[chain[b]] &&
			h.labelAt(chain, a).pattern() == h.labelAt(chain, b).pattern()
	}
	for period := 1; period <= min(longestPeriod, i); period++ {
		end := i + 1
		for end < len(chain) && alike(end, end-period) {
			end++
		}
		if skipped := end - i - 2; skipped >= max(worthFolding, period) {
			return skipped
		}
	}
	return 0
}
