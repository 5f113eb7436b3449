// Package heapgraph holds the object graph of a heap dump, whatever its format,
// and works out what keeps each object alive.
//
// A reader fills a Graph; Analyze turns it into a Heap, which answers questions.
// Everything that grows with the heap is a flat array without pointers, so the
// garbage collector has nothing to scan, and no algorithm recurses.
package heapgraph

import (
	"iter"
	"math"
	"sort"
	"time"
)

// NodeID numbers the objects of a graph from 0, in the order of the file.
type NodeID uint32

// None stands for no object.
const None NodeID = math.MaxUint32

// Graph is a heap dump. It is immutable once analysed, so goroutines may share it.
type Graph struct {
	Traits
	Format   string    // such as "HPROF 1.0.2"
	Layout   string    // the rule behind the shallow sizes, and where it came from
	Taken    time.Time // zero if the file does not say
	Partial  bool      // the file was cut or damaged
	Warnings []string
	Absent   int64 // references and roots that name an object which is not in the file

	// One entry per object.
	IDs       Column // the id in the file
	Sizes     Column // shallow bytes
	ClassOf   []ClassID
	FirstEdge []uint32 // plus a final end marker

	// One entry per reference.
	Edges  []Edge
	Labels Column

	Classes  []Class
	Roots    []Root
	Spaces   []Space          // in node order; empty unless the dump has several heaps
	Native   map[NodeID]int64 // bytes outside the heap that are freed with an object
	Suspects []Suspect
	Details  Details
}

// Root is an object that the runtime itself keeps alive.
type Root struct {
	Node      NodeID
	Kind      string // such as "JNI global"
	Preferred bool   // paths start here whenever they can, even if they are longer
}

// Space names the heap of the objects from First up to the next space.
type Space struct {
	First NodeID
	Name  string
}

// Details reads the names and values that are too large to copy into a graph. It is safe for concurrent use.
type Details interface {
	// Name returns the name that a Label refers to.
	Name(index uint32) string
	// Title returns the name to show for n, such as "Function onClick", or "" to show
	// the name of its class. It is never the content of a string.
	Title(n NodeID) string
	// Text returns the start of the content of a string or a character array.
	Text(n NodeID, maxRunes int) (text string, ok bool)
	// Values returns the fields of n that hold no object.
	Values(n NodeID) []Value
	// Fingerprinter returns a function, for one goroutine, that hashes the
	// content of a string, or gives 0 if it is unknown. It is fastest in node order.
	Fingerprinter() func(NodeID) uint64
}

// Value is a field that holds a primitive or null.
type Value struct {
	Name string
	Type string
	Text string
}

// Len returns the number of objects.
func (g *Graph) Len() int { return len(g.ClassOf) }

// Nodes yields every object.
func (g *Graph) Nodes() iter.Seq[NodeID] {
	return func(yield func(NodeID) bool) {
		for n := range NodeID(g.Len()) {
			if !yield(n) {
				return
			}
		}
	}
}

// ID returns the id that the file gives n.
func (g *Graph) ID(n NodeID) uint64 { return g.IDs.At(int(n)) }

// Shallow returns the bytes of n itself.
func (g *Graph) Shallow(n NodeID) int64 { return int64(g.Sizes.At(int(n))) }

// Class returns the class of n.
func (g *Graph) Class(n NodeID) *Class { return &g.Classes[g.ClassOf[n]] }

// Find returns the object with the given id, or None.
func (g *Graph) Find(id uint64) NodeID {
	for n := range g.Nodes() {
		if g.ID(n) == id {
			return n
		}
	}
	return None
}

// SpaceOf returns the name of the heap that holds n, if the dump has several.
func (g *Graph) SpaceOf(n NodeID) string {
	after := sort.Search(len(g.Spaces), func(i int) bool { return g.Spaces[i].First > n })
	if after == 0 {
		return ""
	}
	return g.Spaces[after-1].Name
}
