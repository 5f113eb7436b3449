package v8heap

import (
	"bytes"
	"hash/maphash"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/analysis/secret"
	"github.com/memcensus/memcensus/internal/heapgraph"
)

// lostName stands for a string that the file lacks.
const lostName = math.MaxUint32

// details holds the names and types of a snapshot, which stay in memory beside its graph.
type details struct {
	graph   *heapgraph.Graph
	types   []nodeType
	names   []uint32
	strings stringTable
}

func (d *details) nameOf(n heapgraph.NodeID) []byte { return d.strings.at(d.names[n]) }

// edgesOf returns the range of n's edges.
func (d *details) edgesOf(n heapgraph.NodeID) (first, end uint32) {
	return d.graph.FirstEdge[n], d.graph.FirstEdge[n+1]
}

func (d *details) target(edge uint32) heapgraph.NodeID { return d.graph.Edges[edge].To() }

// Name implements heapgraph.Details. It is masked, since it may be a dictionary's key or a page's address.
func (d *details) Name(index uint32) string {
	if index == lostName {
		return "?"
	}
	return secret.Text(string(d.strings.at(index)))
}

// Title implements heapgraph.Details.
func (d *details) Title(n heapgraph.NodeID) string {
	class, own := d.graph.Class(n), d.ownName(n)
	switch {
	case own == "":
		// V8 tells closures' contexts apart by an id that would read as the object's own.
		if name, _, hasID := strings.Cut(class.Name, " / scope @"); hasID {
			return name
		}
		return ""
	case class.Kind == heapgraph.Synthetic, class.Name == "(system)", own[0] == '(':
		return own
	}
	return class.Name + " " + own
}

// ownName returns what tells n from others of its class, such as a function's name or a script's URL.
func (d *details) ownName(n heapgraph.NodeID) string {
	switch d.types[n] {
	case hiddenNode, arrayNode, codeNode, closureNode, syntheticNode, shapeNode:
		return secret.Text(string(d.nameOf(n)))
	}
	return ""
}

// Text implements heapgraph.Details. Beside strings it gives what else may quote
// a program's data: a symbol, a regular expression, an element's attributes.
func (d *details) Text(n heapgraph.NodeID, maxRunes int) (string, bool) {
	text := d.nameOf(n)
	switch {
	case d.types[n] == concatenatedNode:
		text = d.concatenate(n, utf8.UTFMax*maxRunes)
	case d.names[n] == lostName, d.ownName(n) != "", string(text) == d.graph.Class(n).Name:
		return "", false
	}
	runes := bytes.Runes(text)
	return string(runes[:min(len(runes), maxRunes)]), true
}

// concatenate joins the start of a string that V8 keeps as a tree of parts.
func (d *details) concatenate(n heapgraph.NodeID, maxBytes int) []byte {
	const maxParts = 1 << 20 // a damaged tree may be a circle
	var text []byte
	pending := []heapgraph.NodeID{n}
	for parts := 0; len(pending) > 0 && len(text) < maxBytes && parts < maxParts; parts++ {
		part := pending[len(pending)-1]
		pending = pending[:len(pending)-1]
		if d.types[part] != concatenatedNode {
			text = append(text, d.nameOf(part)...)
			continue
		}
		for _, name := range []string{"second", "first"} {
			if half := d.internal(part, name); half != heapgraph.None {
				pending = append(pending, half)
			}
		}
	}
	return text
}

// internal returns the target of n's internal edge with a name, or None.
func (d *details) internal(n heapgraph.NodeID, name string) heapgraph.NodeID {
	for ref := range d.graph.References(n) {
		if ref.Label.Slot() == heapgraph.Internal && string(d.strings.at(ref.Label.Index())) == name {
			return ref.Node
		}
	}
	return heapgraph.None
}

// Values implements heapgraph.Details. A snapshot records no primitive fields.
func (d *details) Values(heapgraph.NodeID) []heapgraph.Value { return nil }

// Fingerprinter implements heapgraph.Details. V8 writes only the start of a long
// string, so the size is part of the fingerprint.
func (d *details) Fingerprinter() func(heapgraph.NodeID) uint64 {
	seed := maphash.MakeSeed()
	return func(n heapgraph.NodeID) uint64 {
		// A string without a size only spells the value of a number.
		size := d.graph.Shallow(n)
		if size == 0 || d.names[n] == lostName {
			return 0
		}
		return maphash.Bytes(seed, d.nameOf(n)) + uint64(size)
	}
}
