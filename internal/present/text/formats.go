package text

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/table"
)

// Format is the value of --format.
type Format string

// The formats of a table.
const (
	Plain Format = "text"
	JSON  Format = "json"
	CSV   Format = "csv"
)

// WriteTable writes a table in a format.
func WriteTable(w io.Writer, t *table.Table, format Format) error {
	out := bufio.NewWriterSize(w, 64<<10)
	write := map[Format]func(*bufio.Writer, *table.Table) error{
		Plain: writeGrid, JSON: writeJSON, CSV: writeCSV,
	}[format]
	if err := write(out, t); err != nil {
		return err
	}
	return out.Flush()
}

// writeJSON writes an array with one row on each line.
func writeJSON(out *bufio.Writer, t *table.Table) error {
	line := []byte("[")
	separator := "\n"
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		line = append(append(line, separator...), '{')
		for i, cell := range row {
			if i > 0 {
				line = append(line, ',')
			}
			line = append(append(append(line, '"'), t.Columns[i].Name...), `":`...)
			line = appendJSON(line, cell)
		}
		if _, err := out.Write(append(line, '}')); err != nil {
			return err
		}
		line, separator = line[:0], ",\n"
	}
	_, err := out.Write(append(line, "\n]\n"...))
	return err
}

func appendJSON(line []byte, cell any) []byte {
	switch value := cell.(type) {
	case nil:
		return append(line, "null"...)
	case int64:
		return strconv.AppendInt(line, value, 10)
	case uint64:
		return strconv.AppendUint(line, value, 10)
	case float64:
		return strconv.AppendFloat(line, value, 'f', -1, 64)
	case bool:
		return strconv.AppendBool(line, value)
	case string:
		if !strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' || r == '"' || r == '\\' }) {
			return append(append(append(line, '"'), value...), '"')
		}
	}
	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(cell) // cells are plain data
	// JSON lets through some characters that a terminal acts on.
	for _, r := range strings.TrimSuffix(encoded.String(), "\n") {
		if isUnsafe(r) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	return line
}

func writeCSV(out *bufio.Writer, t *table.Table) error {
	writer := csv.NewWriter(out)
	record := make([]string, len(t.Columns))
	for i, column := range t.Columns {
		record[i] = column.Name
	}
	if err := writer.Write(record); err != nil {
		return err
	}
	for row, err := range t.Rows {
		if err != nil {
			return err
		}
		for i, cell := range row {
			record[i] = csvCell(cell)
		}
		if err := writer.Write(record); err != nil {
			return err
		}
	}
	writer.Flush()
	return writer.Error()
}

func csvCell(cell any) string {
	switch value := cell.(type) {
	case nil:
		return ""
	case string:
		// A spreadsheet would run these as formulas.
		value = Safe(value)
		if strings.IndexAny(strings.TrimLeft(value, " "), "=+-@") == 0 {
			return "'" + value
		}
		return value
	}
	return string(appendJSON(nil, cell))
}
