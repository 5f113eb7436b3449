package settings

import (
	"encoding"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// maxTypoDistance is the most letters by which a key may differ from the one that is suggested.
const maxTypoDistance = 2

// explain describes the mistake on a line, with its fix if it is a usual one. It goes by the line and
// by the type that root has for the line's key. message is the decoder's, for all other mistakes.
func (f *File) explain(root reflect.Type, number int, message string) string {
	lines := strings.Split(strings.ReplaceAll(string(f.text), "\r\n", "\n"), "\n")
	lines = lines[:min(max(number, 1), len(lines))]
	whole := lines[len(lines)-1]
	line, _, _ := strings.Cut(whole, " #")
	key, value, hasValue := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	wanted := fieldsOf(tableAtEnd(root, lines))[key]
	isValidTOML := toml.Unmarshal([]byte(whole), new(map[string]any)) == nil

	switch {
	case strings.Contains(whole, "\r"):
		return "a line ends in a bare carriage return; save the file with Unix or Windows line ends"
	case isValidTOML && wanted != nil && reflect.PointerTo(wanted).Implements(textUnmarshaler):
		return message // the type's own parser has given the fix
	case strings.Contains(line, "\u00a0"):
		return "the line has a no-break space, as text copied from a web page can; type its spaces again"
	case strings.HasPrefix(key, "["):
		if !strings.HasPrefix(key, "[[") && strings.HasSuffix(key, "]") && is(fieldsOf(root)[tableName(key)], reflect.Slice) {
			return fmt.Sprintf("%s must have two brackets: [%[1]s]", key)
		}
	case !hasValue:
		return message + `; a line has the form key = "value"`
	case is(wanted, reflect.Bool):
		if value != "true" && value != "false" {
			return fmt.Sprintf("%s is not a switch's value; write %s = true or false, without quotes", value, key)
		}
	case strings.ContainsAny(value, "“”‘’"):
		return `TOML does not take curly quotes; use "`
	case strings.HasPrefix(value, "{"):
		return fmt.Sprintf(`each value in braces needs quotes, as in %s = {name = "value"}`, key)
	case strings.ContainsAny(value, "@?") && !strings.ContainsAny(value, `"'`):
		return "the value needs quotes" // and is not repeated, since it may hold a password
	case value != "" && !strings.ContainsAny(value, `"'[`):
		return fmt.Sprintf("the value needs quotes: %s = %q", key, value)
	}
	return message
}

var textUnmarshaler = reflect.TypeFor[encoding.TextUnmarshaler]()

// is reports whether a type, which may be nil, is of a kind.
func is(t reflect.Type, kind reflect.Kind) bool { return t != nil && t.Kind() == kind }

// tableName returns the name in a header such as [[target]].
func tableName(header string) string {
	name, _, _ := strings.Cut(strings.TrimLeft(header, "[ \t"), "]")
	return strings.TrimSpace(name)
}

// tableAtEnd returns the type of the table that the last of the lines belongs to, or nil if root has none.
func tableAtEnd(root reflect.Type, lines []string) reflect.Type {
	for _, line := range slices.Backward(lines) {
		if strings.HasPrefix(strings.TrimSpace(line), "[") {
			return fieldsOf(root)[tableName(line)]
		}
	}
	return root
}

// unknownKey describes a key that root lacks, and suggests those that it has.
func unknownKey(root reflect.Type, key toml.Key) string {
	for i, name := range key {
		fields := fieldsOf(root)
		if next, known := fields[name]; known && i < len(key)-1 {
			root = next
			continue
		}
		names := slices.Sorted(maps.Keys(fields))
		nearest := slices.MinFunc(append(names, ""), func(a, b string) int {
			return distance(name, a) - distance(name, b)
		})
		if nearest != "" && distance(name, nearest) <= maxTypoDistance {
			return fmt.Sprintf("there is no key %q; did you mean %s?", name, nearest)
		}
		return fmt.Sprintf("there is no key %q here; use %s", name, strings.Join(names, ", "))
	}
	return "unknown key"
}

// fieldsOf returns the types of a table's keys. It has none unless the table is a struct.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for is(t, reflect.Pointer) || is(t, reflect.Slice) {
		t = t.Elem()
	}
	fields := map[string]reflect.Type{}
	if is(t, reflect.Struct) {
		for _, field := range reflect.VisibleFields(t) {
			if name := field.Tag.Get("toml"); name != "" && name != "-" {
				fields[name] = field.Type
			}
		}
	}
	return fields
}

// distance counts the letters to add, drop or change to make one word of another.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			changed := diagonal
			if a[i] != b[j] {
				changed++
			}
			diagonal, row[j+1] = row[j+1], min(changed, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
