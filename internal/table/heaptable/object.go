package heaptable

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

// maxTextRunes is how much of a string is shown.
const maxTextRunes = 1000

// Object is the description of one object for display.
type Object struct {
	Node heapgraph.NodeID
	ID   string // as the runtime's own tools write it: 0x7f001200 or @4321
	// Name is its class, and what tells it from others: "class Foo", "Function onClick".
	Name string
	// Text is its content, if it has one and the query lets it appear.
	Text              *string
	Shallow, Retained int64
}

// Describe returns the id, name and sizes of n.
func (q Query) Describe(n heapgraph.NodeID) Object {
	o := Object{Node: n, ID: q.idText(n), Name: q.name(n), Shallow: q.Shallow(n), Retained: q.Retained(n)}
	if text, ok := q.text(n).(string); ok {
		o.Text = &text
	}
	return o
}

func (q Query) idText(n heapgraph.NodeID) string {
	if q.SerialIDs {
		return "@" + strconv.FormatUint(q.ID(n), 10)
	}
	return "0x" + strconv.FormatUint(q.ID(n), 16)
}

func (q Query) name(n heapgraph.NodeID) string { return cmp.Or(q.Details.Title(n), q.Class(n).Name) }

// text returns the cell for the content of n.
func (q Query) text(n heapgraph.NodeID) any {
	if !q.Strings {
		return nil
	}
	text, hasText := q.Details.Text(n, maxTextRunes)
	return table.CellIf(hasText, text)
}

// ofObject returns a column whose cells are computed from each row's object. They are unknown in a row without one.
func ofObject[R any](column table.Column, node func(R) heapgraph.NodeID, value func(heapgraph.NodeID) any) table.Field[R] {
	return table.Field[R]{Column: column, Value: func(row R) any {
		if n := node(row); n != heapgraph.None {
			return value(n)
		}
		return nil
	}}
}

// idField returns a column of object ids, as plain numbers or as addresses.
func idField[R any](q Query, name string, extra bool, node func(R) heapgraph.NodeID) table.Field[R] {
	column := table.Column{Name: name, Kind: table.Address, Extra: extra}
	if q.SerialIDs {
		column.Kind = table.ID
		return ofObject(column, node, func(n heapgraph.NodeID) any { return int64(q.ID(n)) })
	}
	return ofObject(column, node, func(n heapgraph.NodeID) any { return q.ID(n) })
}

// objectFields returns the columns that every row about an object has, after its own.
func objectFields[R any](q Query, node func(R) heapgraph.NodeID, own ...table.Field[R]) []table.Field[R] {
	type id = heapgraph.NodeID
	field := func(name string, kind table.Kind, extra bool, value func(id) any) table.Field[R] {
		return ofObject(table.Column{Name: name, Kind: kind, Extra: extra}, node, value)
	}
	noNative := len(q.Native) == 0
	return slices.Concat(own, []table.Field[R]{
		idField(q, "id", false, node),
		field("shallow", table.Bytes, false, func(n id) any { return q.Shallow(n) }),
		field("retained", table.Bytes, false, func(n id) any { return q.Retained(n) }),
		field("native", table.Bytes, true, func(n id) any { return q.native(q.Native[n]) }),
		field("retained_native", table.Bytes, noNative, func(n id) any { return q.native(q.RetainedNative(n)) }),
		field("class", table.Text, true, func(n id) any { return q.Class(n).Name }),
		field("name", table.Text, false, func(n id) any { return q.name(n) }),
		field("text", table.Text, false, q.text),
		field("reach", table.Text, true, func(n id) any { return q.Reach(n).String() }),
		field("heap", table.Text, true, func(n id) any { return table.Optional(q.SpaceOf(n)) }),
		idField(q, "dominator", true, func(row R) id { return q.dominator(node(row)) }),
	})
}

// native returns the cell for native bytes, which are unknown in a dump that records none.
func (q Query) native(bytes int64) any { return table.CellIf(len(q.Native) > 0, bytes) }

func (q Query) dominator(n heapgraph.NodeID) heapgraph.NodeID {
	if n == heapgraph.None || q.Dominator(n) == q.Top() {
		return heapgraph.None
	}
	return q.Dominator(n)
}

func itself(n heapgraph.NodeID) heapgraph.NodeID { return n }

func objectsTable(q Query) *table.Table {
	objects := q.Nodes()
	if q.Focus != heapgraph.None {
		objects = slices.Values([]heapgraph.NodeID{q.Focus})
	}
	return newTable("objects", noMatchHint, objectFields(q, itself),
		slices.Values(q.Largest(q.OfClasses(objects, q.wants), q.Limit)))
}
