package ownership

import (
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// forest is the mentions that make the trees of one process, or the global ones.
type forest struct {
	proc     model.ProcID
	mentions []mention
	sorted   []keyed // the mentions in the order of their paths
}

// buildForests makes a node for every path and every ancestor of one. Sorting
// the paths gives the depth-first order, and puts equal ones side by side.
func (r *resolver) buildForests(reports []report) {
	forests := r.gather(reports)
	var sorter sorter
	capacity := 0
	for i := range forests {
		forests[i].sorted = sorter.byPath(forests[i].mentions)
		capacity += forests[i].mostNodes()
	}
	r.nodes = make([]Node, 0, capacity)
	for i := range forests {
		r.plant(&forests[i])
	}
	r.copyReported()
}

// gather sorts the mentions into forests, of which the first is the global one.
func (r *resolver) gather(reports []report) []forest {
	forests := make([]forest, 1, 1+len(reports))
	var globals [][]mention
	for i := range reports {
		own, global := r.mentionsOf(&reports[i])
		forests, globals = append(forests, forest{proc: reports[i].proc, mentions: own}), append(globals, global)
	}
	forests[0].mentions = slices.Concat(globals...)
	return forests
}

func (r *resolver) mentionsOf(rep *report) (own, global []mention) {
	rep.placed = make([]Index, len(rep.nodes))
	own = make([]mention, 0, len(rep.nodes)+len(overheadHeaps))
	for i := range rep.nodes {
		rep.placed[i] = None
		switch m := (mention{rep.nodes[i].Path, &rep.nodes[i], &rep.placed[i]}); {
		case m.path == "":
			r.problems.add(rep.proc, noPath)
		case m.path == model.GlobalRoot: // only a prefix, not a node
		case rep.proc == 0 || model.Under(m.path, model.GlobalRoot):
			global = append(global, m)
		default:
			own = append(own, m)
			rep.traced = rep.traced || model.Under(m.path, model.TracingRoot)
		}
	}
	if rep.traced {
		own = append(own, overheadPlaceholders()...)
	}
	return own, global
}

// mostNodes returns a bound on the nodes of the forest, Unspecified ones
// included, so that the largest slice of all is allocated once.
func (f *forest) mostNodes() int {
	count, previous := 0, ""
	for _, m := range fetch(f.mentions, f.sorted) {
		if shared := commonPrefix(previous, m.path); shared < len(m.path) {
			// Below the previous path, the first "/" pays for that one's Unspecified leaf.
			count += 1 + strings.Count(m.path[shared:], "/")
		}
		previous = m.path
	}
	return count
}

func (r *resolver) plant(f *forest) {
	latest, previous := None, ""
	var merged merger
	for _, m := range fetch(f.mentions, f.sorted) {
		if shared := commonPrefix(previous, m.path); shared < len(m.path) {
			latest = r.addPath(f.proc, r.deepestAncestor(latest, m.path, shared), m.path)
			previous, merged = m.path, merger{}
		}
		if m.node != nil {
			*m.place = latest
			r.nodes[latest].Reported = merged.add(m.node)
		}
	}
}

// copyReported gives the nodes what was reported about them. The others are
// weak until a child says otherwise.
func (r *resolver) copyReported() {
	r.weak = make([]bool, len(r.nodes))
	for n := range r.nodes {
		if node := &r.nodes[n]; node.Reported != nil {
			node.Size, node.Entries, r.weak[n] = node.Reported.Size, node.Reported.Entries, node.Reported.Weak
		} else {
			r.weak[n] = true
		}
	}
	for n := range r.nodes {
		if node := &r.nodes[n]; len(node.Entries) > 1 {
			node.Entries = byName(node.Entries)
		}
	}
}

// deepestAncestor climbs from n to the first node that path lies below. The
// path of n has its first shared bytes in common with path.
func (r *resolver) deepestAncestor(n Index, path string, shared int) Index {
	for ; n != None; n = r.nodes[n].Parent {
		if length := len(r.nodes[n].Path); length <= shared && path[length] == '/' {
			break
		}
	}
	return n
}

// addPath adds a node for each element that path has beyond parent, and returns
// the last.
func (r *resolver) addPath(proc model.ProcID, parent Index, path string) Index {
	end := -1
	switch {
	case parent != None:
		end = len(r.nodes[parent].Path)
	case model.Under(path, model.GlobalRoot):
		end = len(model.GlobalRoot)
	}
	for end < len(path) {
		element, _, _ := strings.Cut(path[end+1:], "/")
		end += 1 + len(element)
		r.nodes = append(r.nodes, Node{Proc: proc, Parent: parent, Path: path[:end], Owns: None})
		parent = last(r.nodes)
	}
	return parent
}
