package heapgraph

import (
	"strconv"

	"pgregory.net/rapid"
)

// sketch describes a graph whose objects may point to any other.
type sketch struct {
	objects []sketchedObject
	classes []Class
	roots   []NodeID
}

type sketchedObject struct {
	class ClassID
	size  uint64
	refs  []Reference
}

func (s *sketch) class(name string, kind Kind) ClassID {
	s.classes = append(s.classes, Class{Name: name, Kind: kind, Super: NoClass, Object: None})
	return ClassID(len(s.classes) - 1)
}

func (s *sketch) object(class ClassID, size uint64, holds ...NodeID) NodeID {
	s.objects = append(s.objects, sketchedObject{class: class, size: size})
	n := NodeID(len(s.objects) - 1)
	for _, to := range holds {
		s.point(n, to, Strong)
	}
	return n
}

// point adds a reference, in a field that is named after its position.
func (s *sketch) point(from, to NodeID, strength Strength) {
	refs := &s.objects[from].refs
	*refs = append(*refs, Reference{to, NewLabel(Field, uint32(len(*refs)), strength)})
}

func (s *sketch) many(count int, class ClassID, size uint64) []NodeID {
	var nodes []NodeID
	for range count {
		nodes = append(nodes, s.object(class, size))
	}
	return nodes
}

// list links objects whose classes take turns, and returns the head. Its tail points to end.
func (s *sketch) list(length int, end NodeID, classes ...ClassID) NodeID {
	for i := range length {
		end = s.object(classes[i%len(classes)], 16, end)
	}
	return end
}

func (s *sketch) graph() *Graph {
	g := &Graph{Classes: s.classes, FirstEdge: []uint32{0}, Details: noDetails{}}
	for n, object := range s.objects {
		g.IDs.Append(uint64(n))
		g.Sizes.Append(object.size)
		g.ClassOf = append(g.ClassOf, object.class)
		for _, ref := range object.refs {
			g.Edges = append(g.Edges, NewEdge(ref.Node, ref.Label.Strength()))
			g.Labels.Append(uint64(ref.Label))
		}
		g.FirstEdge = append(g.FirstEdge, uint32(len(g.Edges)))
	}
	for _, n := range s.roots {
		g.Roots = append(g.Roots, Root{Node: n, Kind: "test"})
	}
	return g
}

func (s *sketch) analyze(roots ...NodeID) *Heap {
	s.roots = append(s.roots, roots...)
	return Analyze(s.graph(), Options{})
}

type noDetails struct{}

func (noDetails) Name(index uint32) string           { return "f" + strconv.Itoa(int(index)) }
func (noDetails) Title(NodeID) string                { return "" }
func (noDetails) Text(NodeID, int) (string, bool)    { return "", false }
func (noDetails) Values(NodeID) []Value              { return nil }
func (noDetails) Fingerprinter() func(NodeID) uint64 { return func(NodeID) uint64 { return 0 } }

// drawHeap makes graphs both deep and tangled, with weak references, garbage,
// class objects, and sizes whose sums pass 32 bits.
func drawHeap(t *rapid.T) *Heap {
	count := rapid.IntRange(1, 60).Draw(t, "objects")
	anyNode := rapid.Map(rapid.IntRange(0, count-1), func(n int) NodeID { return NodeID(n) })
	strengths := rapid.SampledFrom([]Strength{Strong, Strong, Strong, Strong, Strong, Soft, Weak, Discounted})
	var s sketch
	for class := range 3 {
		s.class(strconv.Itoa(class), Plain)
		if rapid.Bool().Draw(t, "has object") {
			s.classes[class].Object = anyNode.Draw(t, "class object")
		}
	}
	for n := range NodeID(count) {
		s.object(ClassID(rapid.IntRange(0, 2).Draw(t, "class")), rapid.Uint64Range(0, 1<<33).Draw(t, "size"))
		if int(n)+1 < count && rapid.IntRange(0, 4).Draw(t, "chain") > 0 {
			s.point(n, n+1, Strong)
		}
		for range rapid.IntRange(0, 2).Draw(t, "references") {
			s.point(n, anyNode.Draw(t, "target"), strengths.Draw(t, "strength"))
		}
	}
	return s.analyze(rapid.SliceOfN(anyNode, 0, 3).Draw(t, "roots")...)
}
