package hprof

import (
	"iter"
	"math"
	"strconv"

	"github.com/memcensus/memcensus/internal/heapgraph"
)

// Name implements heapgraph.Details.
func (d *dump) Name(index uint32) string { return d.names.texts[index] }

// Title implements heapgraph.Details. Only a class's own object has a title.
func (d *dump) Title(n heapgraph.NodeID) string {
	if c := d.mirrored(n); c != nil {
		return "class " + c.name
	}
	return ""
}

// mirrored returns the class whose own object n is, or nil.
func (d *dump) mirrored(n heapgraph.NodeID) *class {
	if c := d.byID[d.graph.ID(n)]; c != nil && c.definition != nil {
		return c
	}
	return nil
}

// Values implements heapgraph.Details. The elements of a primitive array are
// left out: like a string's content, they may be a secret.
func (d *dump) Values(n heapgraph.NodeID) []heapgraph.Value {
	var values []heapgraph.Value
	add := func(prefix string, f field) {
		if f.kind != typeObject || f.value == 0 {
			values = append(values, heapgraph.Value{Name: prefix + d.Name(f.name), Type: f.kind.String(), Text: f.text()})
		}
	}
	in := d.newCursor()
	if c := d.mirrored(n); c != nil {
		for _, static := range c.statics {
			add("static ", static)
		}
	} else if tag := d.seekObject(in, n); tag != tagInstance {
		length := strconv.FormatInt(in.object(tag).length, 10)
		values = append(values, heapgraph.Value{Name: ".length", Type: "int", Text: length})
	}
	for f := range d.fields(in, n) {
		add(".", f)
	}
	return values
}

// fields yields the fields of an instance, with their values. Its own class's come first.
func (d *dump) fields(in *cursor, n heapgraph.NodeID) iter.Seq[field] {
	return func(yield func(field) bool) {
		c := d.classOf(n)
		if c.definition == nil || d.seekObject(in, n) != tagInstance {
			return
		}
		left := in.object(tagInstance).bodySize
		for part := c; part != nil && int64(part.fieldBytes) <= left; part = part.above {
			left -= int64(part.fieldBytes)
			for _, f := range part.fields {
				f.value = in.value(f.kind)
				if !yield(f) {
					return
				}
			}
		}
	}
}

// fieldValue returns the bits of an instance's field. If a subclass hides a
// field with one of the same name, the ancestor's is the one meant.
func (d *dump) fieldValue(in *cursor, n heapgraph.NodeID, name string) (value uint64, found bool) {
	for f := range d.fields(in, n) {
		if d.Name(f.name) == name {
			value, found = f.value, true
		}
	}
	return value, found
}

// follow returns the object in a field of n, or None. It takes None too, so calls can be nested.
func (d *dump) follow(n heapgraph.NodeID, name string) heapgraph.NodeID {
	if n == heapgraph.None {
		return n
	}
	for ref := range d.graph.References(n) {
		if ref.Label.Slot() == heapgraph.Field && d.Name(ref.Label.Index()) == name {
			return ref.Node
		}
	}
	return heapgraph.None
}

func (f field) text() string {
	switch f.kind {
	case typeObject:
		return "null"
	case typeBool:
		return strconv.FormatBool(f.value != 0)
	case typeChar:
		return strconv.QuoteRune(rune(f.value))
	case typeFloat:
		return strconv.FormatFloat(float64(math.Float32frombits(uint32(f.value))), 'g', -1, 32)
	case typeDouble:
		return strconv.FormatFloat(math.Float64frombits(f.value), 'g', -1, 64)
	default:
		unused := 64 - 8*f.kind.size(0)
		return strconv.FormatInt(int64(f.value)<<unused>>unused, 10)
	}
}
