package ownership

import (
	"math"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// tester is what testing.T and rapid.T have in common.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func sizeless(path string, entries ...model.Entry) model.Node {
	return model.Node{ID: model.NodeID(path), Path: path, Entries: entries}
}

func sized(path string, size int64, entries ...model.Entry) model.Node {
	node := sizeless(path, entries...)
	node.Size = model.Known(size)
	return node
}

func weak(node model.Node) model.Node {
	node.Weak = true
	return node
}

func owns(source, target string, importance int32) model.Edge {
	return model.Edge{Source: model.NodeID(source), Target: model.NodeID(target), Importance: importance}
}

func overridable(edge model.Edge) model.Edge {
	edge.Overridable = true
	return edge
}

// process makes a process from nodes and edges.
func process(proc model.ProcessID, parts ...any) model.ProcessSample {
	p := model.ProcessSample{Proc: proc}
	for _, part := range parts {
		if node, ok := part.(model.Node); ok {
			p.Nodes = append(p.Nodes, node)
		} else {
			p.Edges = append(p.Edges, part.(model.Edge))
		}
	}
	return p
}

// resolve calls Resolve, and checks what holds for every graph.
func resolve(t tester, processes ...model.ProcessSample) *Graph {
	t.Helper()
	g := Resolve(processes)
	children := make([]float64, len(g.Nodes))
	isParent := make([]bool, len(g.Nodes))
	edges := 0
	for n := Index(len(g.Nodes)) - 1; n >= 0; n-- {
		node := g.Nodes[n]
		if n > 0 && g.Nodes[n-1].Proc >= node.Proc &&
			(g.Nodes[n-1].Proc > node.Proc || slices.Compare(strings.Split(g.Nodes[n-1].Path, "/"), strings.Split(node.Path, "/")) >= 0) {
			t.Fatalf("%+v comes before %+v", g.Nodes[n-1], node)
		}
		if node.Leaf == isParent[n] || node.Size.OrZero() < 0 || !(node.Effective >= 0) || !node.Leaf && !near(node.Effective, children[n]) {
			t.Fatalf("%+v has children (%v) with an effective size of %v", node, isParent[n], children[n])
		}
		if node.Parent != None {
			if parent := g.Nodes[node.Parent]; parent.Proc != node.Proc || parent.Path != node.Path[:strings.LastIndex(node.Path, "/")] {
				t.Fatalf("%+v has the parent %+v", node, parent)
			}
			children[node.Parent] += node.Effective
			isParent[node.Parent] = true
		}
		if node.Owns != None {
			edges++
		}
		for _, owner := range g.Owners(n) {
			edges--
			if g.Nodes[owner].Owns != n {
				t.Fatalf("%+v is listed as an owner of %+v", g.Nodes[owner], node)
			}
		}
	}
	if edges != 0 {
		t.Fatalf("%d edges are missing from the lists of owners", edges)
	}
	return g
}

func near(a, b float64) bool { return math.Abs(a-b) <= 1e-6+1e-12*math.Abs(b) }

func at(t tester, g *Graph, proc model.ProcessID, path string) Index {
	t.Helper()
	for n, end := g.Of(proc); n < end; n++ {
		if g.Nodes[n].Path == path {
			return n
		}
	}
	t.Fatalf("process %d has no node %s", proc, path)
	return None
}

type charges map[string]float64

func wantEffective(t tester, g *Graph, proc model.ProcessID, want charges) {
	t.Helper()
	for path, bytes := range want {
		if got := g.Nodes[at(t, g, proc, path)].Effective; !near(got, bytes) {
			t.Fatalf("process %d is charged %v for %s, want %v", proc, got, path, bytes)
		}
	}
}

// wantProblems checks that proc alone has problems, one with each of phrases.
func wantProblems(t tester, g *Graph, proc model.ProcessID, phrases ...string) {
	t.Helper()
	if len(g.Problems) != min(len(phrases), 1) || !slices.EqualFunc(g.Problems[proc], phrases, strings.Contains) {
		t.Fatalf("problems %v, want %q for process %d", g.Problems, phrases, proc)
	}
}
