package v8heap

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// draft builds a snapshot. Its fields and types are in another order than V8's,
// so a reader that does not go by the header fails.
type draft struct {
	nodes   []*draftNode
	strings []string
}

type draftNode struct {
	index, size, state int
	kind, name         string
	edges              []draftEdge
}

type draftEdge struct {
	kind, name string
	to         *draftNode
}

var (
	draftNodeTypes = []string{"synthetic", "object", "native", "array", "hidden", "string", "concatenated string", "closure", "future"}
	draftEdgeTypes = []string{"weak", "shortcut", "internal", "property", "element", "context", "hidden"}
)

// newDraft returns a snapshot with a root and its global object.
func newDraft() (d *draft, root, global *draftNode) {
	d = &draft{}
	root, global = d.node("synthetic", "", 0), d.node("object", "global", 10)
	root.point("shortcut", "global", global)
	return d, root, global
}

func (d *draft) node(kind, name string, size int) *draftNode {
	d.nodes = append(d.nodes, &draftNode{index: len(d.nodes), kind: kind, name: name, size: size})
	return d.nodes[len(d.nodes)-1]
}

// point adds an edge, and returns its target.
func (n *draftNode) point(kind, name string, to *draftNode) *draftNode {
	n.edges = append(n.edges, draftEdge{kind, name, to})
	return to
}

func (n *draftNode) id() int                { return 2*n.index + 1 }
func (n *draftNode) node() heapgraph.NodeID { return heapgraph.NodeID(n.index) }

func (d *draft) intern(text string) int {
	if !slices.Contains(d.strings, text) {
		d.strings = append(d.strings, text)
	}
	return slices.Index(d.strings, text)
}

func (d *draft) file() []byte {
	const stride = 7
	nodes, edges := []int{}, []int{}
	for _, n := range d.nodes {
		nodes = append(nodes, n.id(), slices.Index(draftNodeTypes, n.kind), 99, n.size, d.intern(n.name), n.state, len(n.edges))
		for i, e := range n.edges {
			name := i
			if e.kind != "element" && e.kind != "hidden" {
				name = d.intern(e.name)
			}
			edges = append(edges, stride*e.to.index, name, slices.Index(draftEdgeTypes, e.kind))
		}
	}
	text := func(value any) []byte {
		encoded, _ := json.Marshal(value)
		return encoded
	}
	return fmt.Appendf(nil, `{"snapshot":{"meta":{"node_fields":["id","type","novel","self_size","name","detachedness","edge_count"],`+
		`"node_types":["number",%s],"edge_fields":["to_node","name_or_index","type"],"edge_types":["node","string_or_number",%s]},`+
		`"node_count":%d,"edge_count":%d},"nodes":%s,"edges":%s,"trace_tree":[1,[2,["]\""]]],"strings":%s}`,
		text(draftNodeTypes), text(draftEdgeTypes), len(d.nodes), len(edges)/3, text(nodes), text(edges), text(d.strings))
}

func analyze(t testing.TB, file []byte) *heapgraph.Heap {
	t.Helper()
	graph, err := Read(bytes.NewReader(file), heapgraph.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return heapgraph.Analyze(graph, heapgraph.Options{})
}

// describe spells out all that can be asked of a heap.
func describe(h *heapgraph.Heap) string {
	var out strings.Builder
	for n := range h.Nodes() {
		text, _ := h.Details.Text(n, 50)
		fmt.Fprintln(&out, h.ID(n), h.Class(n).Name, h.Details.Title(n), text, h.Shallow(n), h.Retained(n), h.Reach(n), len(h.PathTo(n).Steps))
		for ref := range h.References(n) {
			fmt.Fprintln(&out, "", h.LabelText(ref.Label), ref.Node)
		}
	}
	attribution, _ := ByNativeContext(h.Graph)
	fmt.Fprintln(&out, attribution, h.Leaks(), h.Retainers(), h.Duplicates)
	return out.String()
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
