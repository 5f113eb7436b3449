package text

import (
	"bufio"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/present/prose"
	"github.com/memcensus/memcensus/internal/table"
	"github.com/memcensus/memcensus/internal/units"
)

// unknown stands for a value that was not measured.
const unknown = "-"

// maxPadding keeps one long cell from pushing a whole column aside.
const maxPadding = 40

// Cell returns a cell as a person reads it.
func Cell(kind table.Kind, cell any) string {
	switch value := cell.(type) {
	case nil:
		return unknown
	case int64:
		switch kind {
		case table.Bytes:
			return units.Bytes(value)
		case table.Change:
			return units.Change(value)
		case table.Count:
			return units.Count(value)
		}
	case uint64:
		return fmt.Sprintf("%x", value)
	case float64:
		return fmt.Sprintf("%.3f", value)
	case bool:
		return map[bool]string{true: "yes", false: "no"}[value]
	case []string:
		return Safe(strings.Join(value, " › "))
	case map[string]table.Entry:
		return Safe(entriesCell(value))
	}
	return Safe(fmt.Sprint(cell))
}

// Size returns a number of bytes that may be unknown, as a person reads it.
func Size(amount model.Amount) string { return Cell(table.Bytes, table.Amount(amount)) }

// CellIn is Cell for a row whose sizes may have another unit than bytes.
func CellIn(unit string, kind table.Kind, cell any) string {
	value, isNumber := cell.(int64)
	if !isNumber || unit == "" || unit == model.UnitBytes || kind != table.Bytes && kind != table.Change {
		return Cell(kind, cell)
	}
	text := units.Count(value)
	if unit == model.UnitPercent {
		text = fmt.Sprintf("%.2f%%", float64(value)/100)
	}
	if kind == table.Change && value > 0 {
		return "+" + text
	}
	return text
}

func entriesCell(entries map[string]table.Entry) string {
	var parts []string
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		switch entry := entries[name]; entry.Unit {
		case model.UnitBytes:
			parts = append(parts, name+"="+Cell(table.Bytes, entry.Value))
		case model.UnitObjects, "":
			parts = append(parts, name+"="+Cell(table.Count, entry.Value))
		default:
			parts = append(parts, name+"="+Cell(table.Count, entry.Value)+" "+entry.Unit)
		}
	}
	return strings.Join(parts, ", ")
}

// gridColumn is a column's name and then its cells.
type gridColumn struct {
	table.Column
	cells []string
}

func writeGrid(out *bufio.Writer, t *table.Table) error {
	columns := make([]gridColumn, len(t.Columns))
	for i, column := range t.Columns {
		columns[i] = gridColumn{column, []string{column.Name}}
	}
	count := 0
	unitColumn := slices.IndexFunc(t.Columns, func(c table.Column) bool { return c.Name == "unit" })
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		count++
		var unit string
		if unitColumn >= 0 {
			unit, _ = row[unitColumn].(string)
		}
		for i, cell := range row {
			if !columns[i].Extra {
				columns[i].cells = append(columns[i].cells, CellIn(unit, columns[i].Kind, cell))
			}
		}
	}
	columns = slices.DeleteFunc(columns, func(c gridColumn) bool { return c.Extra })
	switch {
	case count == 0:
		_, err := out.WriteString(Empty(t.Name, prose.WhyEmpty(t)))
		return err
	case t.Name == "summary":
		writeColumns(out, turnSideways(columns))
	default:
		writeColumns(out, slices.DeleteFunc(columns, func(c gridColumn) bool { return c.saysNothing(t.Name) }))
	}
	return nil
}

// Empty says that a table has no rows, and how to get some.
func Empty(name, hint string) string {
	if hint != "" {
		hint = ": " + hint
	}
	return Wrap("", "The table "+name+" is empty"+hint+".")
}

// saysNothing reports whether a column can be left out: one of texts that has none, or
// the number of the only dump.
func (c gridColumn) saysNothing(tableName string) bool {
	cells := c.cells[1:]
	if c.Name == "dump" {
		return tableName != "dumps" && !slices.ContainsFunc(cells, func(cell string) bool { return cell != cells[0] })
	}
	isFilled := func(cell string) bool { return cell != unknown && cell != "" }
	return !c.alignsRight() && !slices.ContainsFunc(cells, isFilled)
}

func (c gridColumn) alignsRight() bool {
	return c.Kind != table.Text && c.Kind != table.Flag && c.Kind != table.Nested
}

func turnSideways(columns []gridColumn) []gridColumn {
	sideways := make([]gridColumn, 2)
	for _, column := range columns {
		for i := range sideways {
			sideways[i].cells = append(sideways[i].cells, column.cells[i])
		}
	}
	return sideways
}

func writeColumns(out *bufio.Writer, columns []gridColumn) {
	widths := make([]int, len(columns))
	for i, column := range columns {
		for _, cell := range column.cells {
			widths[i] = max(widths[i], min(utf8.RuneCountInString(cell), maxPadding))
		}
	}
	for row := range columns[0].cells {
		var line []byte
		for i, column := range columns {
			width := widths[i]
			if !column.alignsRight() {
				width = -width
			}
			line = fmt.Appendf(line, "%*s  ", width, column.cells[row])
		}
		// A failed write shows when the buffer is flushed.
		_, _ = out.WriteString(strings.TrimRight(string(line), " ") + "\n")
	}
}
