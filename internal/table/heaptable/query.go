// Package heaptable defines every view of a heap dump once, for all presenters.
package heaptable

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/heapgraph"
	"github.com/memcensus/memcensus/internal/table"
)

// Query is a heap, with the options that select and order the rows of its tables.
type Query struct {
	*heapgraph.Heap
	// Pattern keeps only the matching classes and their instances, unless it is nil.
	Pattern *regexp.Regexp
	// Focus is the object that a table is about, or None.
	Focus heapgraph.NodeID
	// Strings lets the content of strings appear. Heaps hold secrets.
	Strings bool
	// Shared leaves out the rest of the program's data too: primitive fields, and the keys of dictionaries.
	Shared bool
	// Measure is the column that orders classes. If it is empty, each table has a default.
	Measure Measure
	// Limit is the number of rows that will be read, so that the others need no sorting. 0 is no limit.
	Limit int
}

// NewQuery returns a query for all of a heap.
func NewQuery(heap *heapgraph.Heap) Query { return Query{Heap: heap, Focus: heapgraph.None} }

// accepts is the set of the parts of a query that a table uses.
type accepts uint8

const (
	takesPattern accepts = 1 << iota
	takesFocus
	needsFocus
)

var builders = []struct {
	name    string
	build   func(Query) *table.Table
	accepts accepts
}{
	{"summary", summaryTable, 0},
	{"retainers", retainersTable, 0},
	{"classes", classesTable, takesPattern},
	{"objects", objectsTable, takesPattern | takesFocus},
	{"dominators", dominatorsTable, takesFocus},
	{"roots", rootsTable, takesPattern},
	{"duplicates", duplicatesTable, 0},
	{"unreachable", unreachableTable, takesPattern},
	{"findings", findingsTable, 0},
	{"heaps", heapsTable, takesPattern | takesFocus},
	{"native-contexts", contextsTable, 0},
	{"path", pathTable, takesFocus | needsFocus},
	{"fields", fieldsTable, takesFocus | needsFocus},
	{"referrers", referrersTable, takesFocus | needsFocus},
}

// Names returns the names that Query.Table takes.
func Names() []string {
	var names []string
	for _, builder := range builders {
		names = append(names, builder.name)
	}
	return names
}

func has(name string, wanted accepts) bool {
	i := slices.Index(Names(), name)
	return i >= 0 && builders[i].accepts&wanted != 0
}

// TakesPattern reports whether a table can be filtered by class.
func TakesPattern(name string) bool { return has(name, takesPattern) }

// TakesFocus reports whether a table can be about one object.
func TakesFocus(name string) bool { return has(name, takesFocus) }

// NeedsFocus reports whether a table must be about one object.
func NeedsFocus(name string) bool { return has(name, needsFocus) }

// Table returns the table with a name, or nil if there is none or it lacks its focus.
func (q Query) Table(name string) *table.Table {
	i := slices.Index(Names(), name)
	if i < 0 || (NeedsFocus(name) && q.Focus == heapgraph.None) {
		return nil
	}
	return builders[i].build(q)
}

// FindObject returns the object with an id, written in any of our forms: 0x1f00, 1f00, 7936 or @7936.
func (q Query) FindObject(text string) (heapgraph.NodeID, error) {
	digits, isHex := strings.CutPrefix(strings.ToLower(strings.TrimSpace(text)), "0x")
	bases := []int{10, 16}
	if isHex {
		bases = bases[1:]
	} else if q.SerialIDs {
		bases = bases[:1]
	}
	for _, base := range bases {
		if id, err := strconv.ParseUint(strings.TrimPrefix(digits, "@"), base, 64); err == nil {
			if n := q.Find(id); n != heapgraph.None {
				return n, nil
			}
		}
	}
	return heapgraph.None, fmt.Errorf("the dump has no object with the id %s; `--table objects` lists them", text)
}

// wants reports whether the query keeps a class.
func (q Query) wants(class heapgraph.ClassID) bool {
	return q.Pattern == nil || q.Pattern.MatchString(q.Classes[class].Name)
}

// newTable makes a table whose records cannot fail.
func newTable[R any](name, hint string, fields []table.Field[R], records iter.Seq[R]) *table.Table {
	return table.New(name, fields, func(yield func(R, error) bool) {
		for record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}).WithHint(hint)
}

const noMatchHint = "no class matches --class"
