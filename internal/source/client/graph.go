package client

import (
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// graph joins the sections of one answer. Each path occurs once in it, each
// node has at most one edge, and both ends of every edge are among its nodes,
// so no client can point at another's.
type graph struct {
	nodes    []model.Node
	edges    []model.Edge
	nodeAt   map[uint64]int // by id
	edgeAt   map[uint64]int // by the id of the source
	segments bool           // some node is a segment
	parents  map[string]bool
	problems *problems
	// partial is true if a provider is missing. That explains an edge without a
	// target, and has been reported already.
	partial bool
}

// buildGraph uses up the claims of the sections.
func buildGraph(sections []*section, partial bool, problems *problems) ([]model.Node, []model.Edge) {
	var nodes, links int
	for _, s := range sections {
		nodes += len(s.nodes)
		links += len(s.links)
	}
	if nodes == 0 {
		return nil, nil
	}
	g := graph{
		nodes:    make([]model.Node, 0, nodes+links),
		edges:    make([]model.Edge, 0, links),
		nodeAt:   make(map[uint64]int, nodes+links),
		edgeAt:   make(map[uint64]int, links),
		problems: problems,
		partial:  partial,
	}
	for _, s := range sections {
		spreadWeakness(s.nodes)
		for i := range s.nodes {
			g.addNode(&s.nodes[i])
		}
	}
	for _, s := range sections {
		for _, l := range s.links {
			g.addLink(s.provider, &s.nodes[l.source], l)
		}
	}
	if g.segments {
		g.rankSegments()
	}
	for _, s := range sections {
		s.releaseClaims()
	}
	return g.nodes, g.edges
}

// spreadWeakness makes one provider's mentions of a node agree: coming back to
// a weak node to add an entry does not make it strong.
func spreadWeakness(mentions []model.Node) {
	weak := map[uint64]bool{}
	for i := range mentions {
		if mentions[i].Weak {
			weak[mentions[i].ID] = true
		}
	}
	for i := range mentions {
		mentions[i].Weak = weak[mentions[i].ID]
	}
}

func (g *graph) addNode(mention *model.Node) {
	g.segments = g.segments || mention.Segment != (model.FileID{})
	at, known := g.nodeAt[mention.ID]
	switch {
	case !known:
		g.nodeAt[mention.ID] = len(g.nodes)
		g.nodes = append(g.nodes, *mention)
	case g.nodes[at].Path != mention.Path:
		g.problems.addf("%s is left out because its path has the same hash as %s; rename one",
			pathOf(mention), pathOf(&g.nodes[at]))
	default:
		g.merge(&g.nodes[at], mention)
	}
}

// merge adds a further mention to a node. Mentions of something shared describe
// the same bytes; any others describe more bytes.
func (g *graph) merge(node, mention *model.Node) {
	combine := model.SaturatingSum
	if model.Under(node.Path, model.GlobalRoot) || model.Under(node.Path, model.SharedMemoryRoot) {
		combine = func(a, b int64) int64 { return max(a, b) }
	}
	if size, known := mention.Size.Get(); known {
		node.Size = model.Known(combine(node.Size.OrZero(), size))
	}
	node.Weak = node.Weak && mention.Weak
	node.PrivateElements |= mention.PrivateElements
	node.Ranges = append(node.Ranges, mention.Ranges...)
	if node.Segment == (model.FileID{}) {
		node.Segment = mention.Segment
	}
	for _, entry := range mention.Entries {
		at := slices.IndexFunc(node.Entries, func(e model.Entry) bool { return e.Name == entry.Name })
		switch {
		case at < 0 && len(node.Entries) == maxEntries:
			g.problems.addf("%s has more than %d entries; the rest are left out", pathOf(node), maxEntries)
			return
		case at < 0:
			node.Entries = append(node.Entries, entry)
		case !node.Entries[at].IsText && node.Entries[at].Unit == entry.Unit:
			node.Entries[at].Number = combine(node.Entries[at].Number, entry.Number)
		}
	}
}

func (g *graph) addLink(provider string, source *model.Node, l link) {
	target := l.target
	if l.suballocation {
		target = suballocation(source, l.target)
	}
	edge := model.Edge{Source: source.ID, Target: model.NodeID(target.text), Importance: l.importance, Overridable: l.overridable}
	_, declared := g.nodeAt[edge.Target]
	if !declared && !l.suballocation && !g.isParent(target.text) {
		if !g.partial {
			g.problems.addf("provider %q: the edge from %s to %s is left out because this process reports no such node; add that node",
				provider, pathOf(source), target)
		}
		return
	}

	at, taken := g.edgeAt[edge.Source]
	switch {
	case !taken:
		g.edgeAt[edge.Source] = len(g.edges)
		g.edges = append(g.edges, edge)
	case edge.Overridable:
		return
	case g.edges[at].Overridable:
		g.edges[at] = edge
	case g.edges[at].Target == edge.Target:
		g.edges[at].Importance = max(g.edges[at].Importance, edge.Importance)
	default:
		g.problems.addf("provider %q: the second edge from %s, to %s, is left out because a node owns at most one other; give each part a node of its own",
			provider, pathOf(source), l.target)
		return
	}
	if !declared {
		g.addNode(&model.Node{ID: edge.Target, Path: target.text, PrivateElements: target.private})
	}
}

// suballocation names the part of an allocator that holds the source's bytes.
func suballocation(source *model.Node, allocator path) path {
	if allocator.text == model.CategoryMalloc {
		allocator = liveMalloc
	}
	text := append(append(make([]byte, 0, 64), allocator.text...), "/__"...)
	part := path{text: string(strconv.AppendUint(text, source.ID, 16)), private: allocator.private}
	if source.PrivateElements != 0 {
		part.private |= 1 << allocator.depth // the hash would confirm a guess at the name
	}
	return part
}

// isParent reports whether a node is implied by one below it.
func (g *graph) isParent(path string) bool {
	if g.parents == nil {
		g.parents = map[string]bool{}
		for i := range g.nodes {
			for p := parentOf(g.nodes[i].Path); p != "" && p != model.GlobalRoot && !g.parents[p]; p = parentOf(p) {
				g.parents[p] = true
			}
		}
	}
	return g.parents[path]
}

func parentOf(path string) string { return path[:max(0, strings.LastIndexByte(path, '/'))] }

// rankSegments lets the users of a segment in this process compete with those
// in others: the process claims the segment as its most important user does.
func (g *graph) rankSegments() {
	for _, use := range g.edges {
		view := &g.nodes[g.nodeAt[use.Target]]
		at, hasEdge := g.edgeAt[view.ID]
		if view.Segment == (model.FileID{}) || !hasEdge || !model.Under(view.Path, model.SharedMemoryRoot) {
			continue
		}
		if claim := &g.edges[at]; claim.Overridable || use.Importance > claim.Importance {
			claim.Importance, claim.Overridable = use.Importance, false
		}
	}
}
