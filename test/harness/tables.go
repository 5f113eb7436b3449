package harness

import (
	"encoding/json"
	"strings"
	"testing"
)

// Row is one row of a table, as JSON gives it.
type Row map[string]any

// Int returns an integer cell, or 0 for null.
func (r Row) Int(column string) int64 {
	number, _ := r[column].(json.Number)
	value, _ := number.Int64()
	return value
}

// Text returns a text cell, or "" for null.
func (r Row) Text(column string) string {
	text, _ := r[column].(string)
	return text
}

// Rows is a table.
type Rows []Row

// Where returns the rows whose column has a value: a string, an int or a bool.
func (rows Rows) Where(column string, value any) Rows {
	var chosen Rows
	for _, row := range rows {
		if number, isInt := value.(int); isInt && row[column] != nil && row.Int(column) == int64(number) || row[column] == value {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

// Under returns the rows whose path is root or lies below it.
func (rows Rows) Under(root string) Rows {
	var chosen Rows
	for _, row := range rows {
		if strings.HasPrefix(row.Text("path")+"/", root+"/") {
			chosen = append(chosen, row)
		}
	}
	return chosen
}

// Sum adds up a column.
func (rows Rows) Sum(column string) (sum int64) {
	for _, row := range rows {
		sum += row.Int(column)
	}
	return sum
}

// One returns the only row.
func (rows Rows) One(t testing.TB) Row {
	t.Helper()
	if len(rows) != 1 {
		t.Fatalf("got %d rows, want one: %v", len(rows), rows)
	}
	return rows[0]
}

// Table reads a table of a file.
func Table(t testing.TB, file, name string, flags ...string) Rows {
	t.Helper()
	var rows Rows
	Decode(t, Memcensus(t, append([]string{"report", file, "--table", name, "--format", "json"}, flags...)...).Stdout, &rows)
	return rows
}

// Summary reads the summary of a file.
func Summary(t testing.TB, file string) Row {
	t.Helper()
	return Table(t, file, "summary").One(t)
}

// CheckSums checks that in every dump of a file each ledger sums to its process's
// footprint, and the processes to the dump's, to the byte.
func CheckSums(t testing.TB, file string) {
	t.Helper()
	type key struct{ dump, proc int64 }
	ledgers, dumps := map[key]int64{}, map[int64]int64{}
	for _, row := range Table(t, file, "ledger", "--at", "all") {
		ledgers[key{row.Int("dump"), row.Int("proc")}] += row.Int("bytes")
	}
	processes := Table(t, file, "processes", "--at", "all")
	if len(processes) == 0 {
		t.Fatal("the file has no processes")
	}
	for _, row := range processes {
		if sum := ledgers[key{row.Int("dump"), row.Int("proc")}]; sum != row.Int("footprint") {
			t.Errorf("dump %d: the ledger of pid %d sums to %d, and its footprint is %d", row.Int("dump"), row.Int("pid"), sum, row.Int("footprint"))
		}
		dumps[row.Int("dump")] += row.Int("footprint")
	}
	for _, row := range Table(t, file, "dumps") {
		if sum := dumps[row.Int("dump")]; sum != row.Int("footprint") {
			t.Errorf("dump %d: the shares sum to %d, and the footprint is %d", row.Int("dump"), sum, row.Int("footprint"))
		}
	}
}
