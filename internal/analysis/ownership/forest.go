package ownership

import (
	"cmp"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// mention is one node as one report has it.
type mention struct {
	node *model.Node
	// place is where to note the node's Index. It is nil for a placeholder,
	// which makes a weak node without being reported.
	place *Index
}

// forest is the mentions that make the trees of one process, or the global ones.
type forest struct {
	proc     model.ProcID
	mentions []mention
	sorted   []keyed // the mentions in the order of their paths
}

func (f *forest) at(i int) mention { return f.mentions[f.sorted[i].index] }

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
	r.weak = make([]bool, 0, capacity)
	for i := range forests {
		r.plant(&forests[i])
	}
}

// gather sorts the mentions into forests, of which the first is the global one.
func (r *resolver) gather(reports []report) []forest {
	forests := make([]forest, 1, 1+len(reports))
	for i := range reports {
		rep := &reports[i]
		rep.placed = make([]Index, len(rep.nodes))
		own := make([]mention, 0, len(rep.nodes))
		for j := range rep.nodes {
			node := &rep.nodes[j]
			rep.placed[j] = None
			switch {
			case node.Path == "":
				r.problems.add(rep.proc, noPath)
			case node.Path == model.GlobalRoot: // only a prefix, not a node
			case rep.proc == 0 || model.Under(node.Path, model.GlobalRoot):
				forests[0].mentions = append(forests[0].mentions, mention{node, &rep.placed[j]})
			default:
				own = append(own, mention{node, &rep.placed[j]})
				rep.traced = rep.traced || model.Under(node.Path, model.TracingRoot)
			}
		}
		if rep.traced {
			own = append(own, overheadPlaceholders()...)
		}
		forests = append(forests, forest{proc: rep.proc, mentions: own})
	}
	return forests
}

// mostNodes returns a bound on the nodes of the forest, Unspecified ones
// included, so that the largest slice of all is allocated once.
func (f *forest) mostNodes() int {
	count, previous := 0, ""
	for i := range f.sorted {
		path := f.at(i).node.Path
		if path != previous {
			// Below the previous path, the first "/" pays for that one's Unspecified leaf.
			count += 1 + strings.Count(path[commonPrefix(previous, path):], "/")
		}
		previous = path
	}
	return count
}

func (r *resolver) plant(f *forest) {
	latest, previous := None, ""
	for i := 0; i < len(f.sorted); {
		path := f.at(i).node.Path
		parent := r.deepestAncestor(latest, path, commonPrefix(previous, path))
		latest, previous = r.addPath(f.proc, parent, path), path

		var merged merger
		for ; i < len(f.sorted) && f.at(i).node.Path == path; i++ {
			if m := f.at(i); m.place != nil {
				*m.place = latest
				merged.add(m.node)
			}
		}
		if reported := merged.result(); reported != nil {
			node := &r.nodes[latest]
			node.Reported, node.Size, node.Entries = reported, reported.Size, byName(reported.Entries)
			r.weak[latest] = reported.Weak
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
// the last. They are weak until a mention or a child says otherwise.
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
		r.weak = append(r.weak, true)
		parent = last(r.nodes)
	}
	return parent
}

// merger joins the mentions of one path. The first value of everything stays.
type merger struct {
	node   *model.Node
	copied bool
}

func (m *merger) add(next *model.Node) {
	if m.node == nil {
		m.node = next
		return
	}
	if !m.copied {
		clone := *m.node
		clone.Entries = append([]model.Entry(nil), clone.Entries...)
		m.node, m.copied = &clone, true
	}
	m.node.Size = m.node.Size.Or(next.Size)
	m.node.Weak = m.node.Weak && next.Weak
	m.node.Entries = append(m.node.Entries, next.Entries...)
	m.node.Segment = cmp.Or(m.node.Segment, next.Segment)
	m.node.PrivateElements |= next.PrivateElements
	if len(m.node.Ranges) == 0 {
		m.node.Ranges = next.Ranges
	}
}

func (m *merger) result() *model.Node {
	if m.copied {
		m.node.Entries = byName(m.node.Entries)
	}
	return m.node
}
