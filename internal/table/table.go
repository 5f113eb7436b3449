// Package table defines the row type, and the columns of every table once for all presenters.
// What the rows hold is worked out in the packages of analysis.
package table

import "iter"

// Kind says what a column's cells mean, and so how a presenter shows them.
type Kind int

// The kinds of column, with the type of their cells. Any cell may be nil, for
// unknown.
const (
	Text    Kind = iota // string
	ID                  // int64 that names something
	Count               // int64
	Bytes               // int64
	Change              // int64: a difference of bytes
	Seconds             // float64
	Address             // uint64
	Flag                // bool
	Nested              // anything that encoding/json takes
)

// Column describes one column.
type Column struct {
	Name string
	Kind Kind
	// Extra columns are left out of text, which must fit a terminal.
	Extra bool
}

// Table is a view whose rows are made as they are read.
type Table struct {
	Name    string
	Columns []Column
	// Rows yields a cell for each column. A row is valid until the next one.
	Rows iter.Seq2[[]any, error]
	// Hint says how to fill the table, for when it is empty.
	Hint string
}

// Field is a column together with the way to get its cell from an R.
type Field[R any] struct {
	Column
	Value func(R) any
}

// Of returns a field that all formats show.
func Of[R any](name string, kind Kind, value func(R) any) Field[R] {
	return Field[R]{Column{Name: name, Kind: kind}, value}
}

// Extra returns a field that text leaves out.
func Extra[R any](name string, kind Kind, value func(R) any) Field[R] {
	return Field[R]{Column{Name: name, Kind: kind, Extra: true}, value}
}

// New makes a table with a row for each record.
func New[R any](name string, fields []Field[R], records iter.Seq2[R, error]) *Table {
	t := &Table{Name: name}
	for _, field := range fields {
		t.Columns = append(t.Columns, field.Column)
	}
	t.Rows = func(yield func([]any, error) bool) {
		row := make([]any, len(fields))
		for record, err := range records {
			if err != nil {
				yield(nil, err)
				return
			}
			for i, field := range fields {
				row[i] = field.Value(record)
			}
			if !yield(row, nil) {
				return
			}
		}
	}
	return t
}

// Records yields the elements of a slice, for New.
func Records[R any](records []R) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for _, record := range records {
			if !yield(record, nil) {
				return
			}
		}
	}
}

// fromBatches yields the records that each of some keys gives, and stops at the first error.
func fromBatches[K, R any](keys iter.Seq2[K, error], records func(K) ([]R, error)) iter.Seq2[R, error] {
	return func(yield func(R, error) bool) {
		for key, err := range keys {
			var batch []R
			if err == nil {
				batch, err = records(key)
			}
			if err != nil {
				yield(*new(R), err)
				return
			}
			for _, record := range batch {
				if !yield(record, nil) {
					return
				}
			}
		}
	}
}

// lazily yields records that are worked out only once the table is read.
func lazily[R any](records func() ([]R, error)) iter.Seq2[R, error] {
	return fromBatches(Records([]int{0}), func(int) ([]R, error) { return records() })
}

// WithHint sets the table's Hint, and returns the table.
func (t *Table) WithHint(hint string) *Table {
	t.Hint = hint
	return t
}

// Limit returns the table with its first n rows only; 0 means all.
func (t *Table) Limit(n int) *Table {
	if n == 0 {
		return t
	}
	limited := *t
	limited.Rows = func(yield func([]any, error) bool) {
		count := 0
		for row, err := range t.Rows {
			count++
			if !yield(row, err) || count == n {
				return
			}
		}
	}
	return &limited
}
