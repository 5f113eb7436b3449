package hprof

import (
	"bytes"
	"cmp"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/testenv"
)

// heap adds look-ups that fail a test.
type heap struct {
	*heapgraph.Heap
	t testing.TB
}

func readGraph(t testing.TB, file []byte, options heapgraph.Options) *heapgraph.Graph {
	t.Helper()
	graph, err := Read(bytes.NewReader(file), int64(len(file)), options)
	if err != nil {
		t.Fatal(err)
	}
	return graph
}

func analyze(t testing.TB, graph *heapgraph.Graph) heap {
	return heap{heapgraph.Analyze(graph, heapgraph.Options{}), t}
}

func readHeap(t testing.TB, file []byte) heap {
	t.Helper()
	return analyze(t, readGraph(t, file, heapgraph.Options{}))
}

func sample(t testing.TB, name string) []byte {
	t.Helper()
	file, err := os.ReadFile(testenv.Shared(t, "managed/data/"+name))
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func expect[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (h heap) dump() *dump { return h.Details.(*dump) }

func (h heap) object(id uint64) heapgraph.NodeID {
	h.t.Helper()
	n := h.Find(id)
	if n == heapgraph.None {
		h.t.Fatalf("there is no object %#x", id)
	}
	return n
}

func (h heap) class(name string) *heapgraph.Class {
	h.t.Helper()
	i := slices.IndexFunc(h.Classes, func(c heapgraph.Class) bool { return c.Name == name && c.Object != heapgraph.None })
	if i < 0 {
		h.t.Fatalf("there is no class %s", name)
	}
	return &h.Classes[i]
}

func (h heap) instances(class string) []heapgraph.NodeID {
	return slices.DeleteFunc(slices.Collect(h.Nodes()), func(n heapgraph.NodeID) bool { return h.Class(n).Name != class })
}

func (h heap) only(class string) heapgraph.NodeID {
	h.t.Helper()
	instances := h.instances(class)
	if len(instances) != 1 {
		h.t.Fatalf("%s has %d instances, want one", class, len(instances))
	}
	return instances[0]
}

// via follows a reference, named as LabelText does.
func (h heap) via(n heapgraph.NodeID, label string) heapgraph.NodeID {
	h.t.Helper()
	for ref := range h.References(n) {
		if h.LabelText(ref.Label) == label {
			return ref.Node
		}
	}
	h.t.Fatalf("%s has no reference %s", h.Class(n).Name, label)
	return heapgraph.None
}

func (h heap) value(n heapgraph.NodeID, name string) string {
	for _, value := range h.Details.Values(n) {
		if value.Name == name {
			return value.Text
		}
	}
	return ""
}

func (h heap) text(n heapgraph.NodeID) string {
	text, _ := h.Details.Text(n, 100)
	return text
}

// path spells a path as "root kind: first object, label, label".
func (h heap) path(n heapgraph.NodeID) string {
	path := h.PathTo(n)
	if len(path.Steps) == 0 {
		return ""
	}
	root := path.Steps[0].Node
	parts := []string{path.RootKind + ": " + cmp.Or(h.Details.Title(root), h.Class(root).Name)}
	for _, step := range path.Steps[1:] {
		parts = append(parts, h.LabelText(step.Label))
	}
	return strings.Join(parts, ", ")
}

func (h heap) warns(part string) bool {
	return slices.ContainsFunc(h.Warnings, func(warning string) bool { return strings.Contains(warning, part) })
}
