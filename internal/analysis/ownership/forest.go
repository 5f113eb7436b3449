package ownership

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// buildForests makes a node for every path and every ancestor of one. Sorting
// the paths gives the depth-first order, and puts equal ones side by side.
func (r *resolver) buildForests(reports []report) {
	total := 0
	for _, rep := range reports {
		total += len(rep.nodes)
	}
	r.mentions = make([]*model.Node, 0, total+len(overheadPlaceholders))
	for _, rep := range reports {
		for i := range rep.nodes {
			r.mentions = append(r.mentions, &rep.nodes[i])
		}
	}
	r.mentions = append(r.mentions, overheadPlaceholders...)
	placed := slices.Repeat([]Index{None}, total)

	capacity := total + total/8 // a guess at the implied nodes
	r.origin, r.parent = make([]origin, 0, capacity), make([]Index, 0, capacity)

	var global []keyed
	own := make([][]keyed, len(reports))
	first := 0
	for i := range reports {
		rep := &reports[i]
		rep.placed = placed[first : first+len(rep.nodes)]
		own[i], global = r.classify(rep, int32(first), global)
		first += len(rep.nodes)
		for p := 0; rep.traced && p < len(overheadPlaceholders); p++ {
			own[i] = append(own[i], keyed{index: int32(total + p)})
		}
	}
	r.plant(0, global, placed)
	for i, rep := range reports {
		r.plant(rep.proc, own[i], placed)
	}
	r.mergeMentions(placed)
}

// classify lists the mentions of a report, which are numbered from first, as
// its own or as global.
func (r *resolver) classify(rep *report, first int32, global []keyed) (own, allGlobal []keyed) {
	own = make([]keyed, 0, len(rep.nodes)+len(overheadPlaceholders))
	for i := range rep.nodes {
		switch path, item := rep.nodes[i].Path, (keyed{index: first + int32(i)}); {
		case path == "":
			r.problems.add(rep.proc, noPath)
		case isPlain(&rep.nodes[i]) && rep.proc != 0: // no path has a meaning of its own there
			own = append(own, item)
		case path == model.GlobalRoot: // only a prefix, not a node
		case rep.proc == 0 || model.Under(path, model.GlobalRoot):
			global = append(global, item)
		default:
			own = append(own, item)
			rep.traced = rep.traced || model.Under(path, model.TracingRoot)
		}
	}
	return own, global
}

// plant adds the trees of one process, and notes in placed where each mention went.
func (r *resolver) plant(proc model.ProcessID, items []keyed, placed []Index) {
	paths := packPaths(r.mentions, items)
	r.sorter.byPath(paths, items)
	latest, previous := None, ""
	for i, path := range paths.each(items) {
		mention := items[i].index
		if shared := commonPrefix(previous, path); shared < len(path) {
			latest, previous = r.addPath(proc, r.deepestAncestor(latest, path, shared), path, mention), path
		}
		if isPlaceholder := int(mention) >= len(placed); !isPlaceholder {
			placed[mention], r.origin[latest].reported = latest, true
		}
	}
}

// deepestAncestor climbs from n to the first node that path lies below. The
// path of n has its first shared bytes in common with path.
func (r *resolver) deepestAncestor(n Index, path string, shared int) Index {
	for ; n != None; n = r.parent[n] {
		if length := int(r.origin[n].length); length <= shared && path[length] == '/' {
			break
		}
	}
	return n
}

// addPath adds a node for each element that the mention's path has beyond
// parent, and returns the last.
func (r *resolver) addPath(proc model.ProcessID, parent Index, path string, mention int32) Index {
	end := -1
	switch {
	case parent != None:
		end = int(r.origin[parent].length)
	case proc == 0 && model.Under(path, model.GlobalRoot):
		end = len(model.GlobalRoot)
	}
	for end < len(path) {
		element, _, _ := strings.Cut(path[end+1:], "/")
		end += 1 + len(element)
		r.origin = append(r.origin, origin{proc: proc, mention: mention, length: int32(end)})
		r.parent = append(r.parent, parent)
		parent = r.count() - 1
	}
	return parent
}
