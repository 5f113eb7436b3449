package heapgraph

import (
	"iter"
	"strconv"
)

// Edge is the target of a reference. Its top bit is set if the reference is not
// strong, so that walks need not look at the label.
type Edge uint32

const notStrongBit Edge = 1 << 31

// NewEdge returns a reference to the object to.
func NewEdge(to NodeID, strength Strength) Edge {
	if strength != Strong {
		return Edge(to) | notStrongBit
	}
	return Edge(to)
}

// To returns the object that e points to.
func (e Edge) To() NodeID { return NodeID(e &^ notStrongBit) }

func (e Edge) isStrong() bool { return e&notStrongBit == 0 }

// Strength says whether a reference keeps its target alive. Only Strong does.
type Strength uint8

// The strengths, strongest first.
const (
	Strong     Strength = iota
	Soft                // cleared when memory is short
	Weak                // cleared by the next collection; also phantom and final references
	Discounted          // left out by the format's rules, in favour of a more telling reference
)

func (s Strength) String() string { return [...]string{"strong", "soft", "weak", "discounted"}[s] }

// Slot is the kind of place in which an object holds a reference.
type Slot uint8

// Element and Hidden slots are numbered; the others are named.
const (
	Field    Slot = iota
	Element       // of an array
	Static        // field of a class
	Variable      // captured by a closure
	Internal      // kept by the runtime
	Hidden        // kept by the runtime, without a name
	Shortcut      // the runtime's summary of a longer path
	Implied       // from an instance to its class
)

// Label describes a reference: its slot, the name or number of that slot, and its strength.
type Label uint64

// NewLabel takes a number for Element and Hidden, and otherwise an index for Details.Name.
func NewLabel(slot Slot, index uint32, strength Strength) Label {
	return Label(index)<<5 | Label(slot)<<2 | Label(strength)
}

// Slot returns the kind of place that holds the reference.
func (l Label) Slot() Slot { return Slot(l >> 2 & 7) }

// Index returns the number of the slot, or the index of its name.
func (l Label) Index() uint32 { return uint32(l >> 5) }

// Strength says whether the reference keeps its target alive.
func (l Label) Strength() Strength { return Strength(l & 3) }

// pattern returns the label without its number, so that all elements of an array compare equal.
func (l Label) pattern() Label {
	if l.Slot() == Element || l.Slot() == Hidden {
		return NewLabel(l.Slot(), 0, l.Strength())
	}
	return l
}

// Reference is one end of an edge, with its label.
type Reference struct {
	Node  NodeID
	Label Label
}

var classLabel = NewLabel(Implied, 0, Strong)

// LabelText spells a label as a programmer would: ".next", "[3]", "static cache".
func (g *Graph) LabelText(l Label) string {
	switch l.Slot() {
	case Element:
		return "[" + strconv.FormatUint(uint64(l.Index()), 10) + "]"
	case Hidden:
		return "(slot " + strconv.FormatUint(uint64(l.Index()), 10) + ")"
	case Implied:
		return "(class)"
	case Static:
		return "static " + g.Details.Name(l.Index())
	case Variable:
		return "captured " + g.Details.Name(l.Index())
	case Internal, Shortcut:
		return "(" + g.Details.Name(l.Index()) + ")"
	default:
		return "." + g.Details.Name(l.Index())
	}
}

// References yields what n points to; its class comes last.
func (g *Graph) References(n NodeID) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for e := g.FirstEdge[n]; e < g.FirstEdge[n+1]; e++ {
			if !yield(Reference{g.Edges[e].To(), g.label(e)}) {
				return
			}
		}
		if class := g.Class(n).Object; class != None {
			yield(Reference{class, classLabel})
		}
	}
}

// Referrers yields what points to n. It reads the whole graph, which takes less
// time than building an index and no memory.
func (g *Graph) Referrers(n NodeID) iter.Seq[Reference] {
	return func(yield func(Reference) bool) {
		for from := range g.Nodes() {
			for e := g.FirstEdge[from]; e < g.FirstEdge[from+1]; e++ {
				if g.Edges[e].To() == n && !yield(Reference{from, g.label(e)}) {
					return
				}
			}
			if g.Class(from).Object == n && !yield(Reference{from, classLabel}) {
				return
			}
		}
	}
}

// labelBetween returns the label of the strongest reference from one object to another, or 0.
func (g *Graph) labelBetween(from, to NodeID) (best Label) {
	found := false
	for e := g.FirstEdge[from]; e < g.FirstEdge[from+1]; e++ {
		if g.Edges[e].To() != to {
			continue
		}
		label := g.label(e)
		if label.Strength() == Strong {
			return label
		}
		if !found || label.Strength() < best.Strength() {
			best, found = label, true
		}
	}
	if g.Class(from).Object == to {
		return classLabel
	}
	return best
}

func (g *Graph) label(edge uint32) Label { return Label(g.Labels.At(int(edge))) }

func (g *Graph) edgesOf(n NodeID) []Edge { return g.Edges[g.FirstEdge[n]:g.FirstEdge[n+1]] }

// classEdges gives each class's implied edge. None has the top bit set, so a
// class without an object gives an edge that is not strong and never followed.
func (g *Graph) classEdges() []Edge {
	edges := make([]Edge, len(g.Classes))
	for i, class := range g.Classes {
		edges[i] = Edge(class.Object)
	}
	return edges
}
