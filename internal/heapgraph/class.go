package heapgraph

import (
	"iter"
	"math"
)

// ClassID is an index into Graph.Classes.
type ClassID uint32

// NoClass stands for no class.
const NoClass ClassID = math.MaxUint32

// Class is the type of an object, by which objects are grouped and counted.
type Class struct {
	Name   string
	Loader string // the class loader, in a runtime that has them; empty for the boot loader
	Kind   Kind
	Super  ClassID
	// Object is the class's own object, or None. Every instance keeps it alive,
	// through a reference that is implied rather than stored.
	Object NodeID
}

// Kind says what role the instances of a class have in the analysis.
type Kind uint8

// The kinds of class.
const (
	Plain          Kind = iota
	String              // has a text that may be duplicated
	PrimitiveArray      // may be the storage of a string
	Scope               // holds unrelated things: a class's statics, a global object
	Synthetic           // not an object but a grouping, such as V8's "(GC roots)"
)

// Extends reports whether class c or one of its ancestors has a matching name.
func (g *Graph) Extends(c ClassID, matches func(name string) bool) bool {
	for ; c != NoClass; c = g.Classes[c].Super {
		if matches(g.Classes[c].Name) {
			return true
		}
	}
	return false
}

// OfClasses yields those of some objects whose class matches. It tests each class only once.
func (g *Graph) OfClasses(objects iter.Seq[NodeID], matches func(ClassID) bool) iter.Seq[NodeID] {
	wanted := make([]bool, len(g.Classes))
	for class := range wanted {
		wanted[class] = matches(ClassID(class))
	}
	return func(yield func(NodeID) bool) {
		for n := range objects {
			if wanted[g.ClassOf[n]] && !yield(n) {
				return
			}
		}
	}
}
