// Package settings reads the small TOML files that people write by hand. Every
// error names the line, and where it can the fix.
package settings

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// MaxBytes limits a file.
const MaxBytes = 1 << 20

// File is the text of a settings file.
type File struct {
	Name string
	text []byte
}

// Open reads a file, in UTF-8 or, with a byte order mark, UTF-16.
func Open(path string) (*File, error) {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no file %s; check the path", path)
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	return Read(path, file)
}

// Read is Open for a file that is open.
func Read(name string, content io.Reader) (*File, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("%s is over the limit of %d KiB for a settings file; check the path", name, MaxBytes>>10)
	}
	return &File{name, text}, nil
}

// Decode fills a struct whose fields have toml tags. A key that it lacks is an error.
func (f *File) Decode(into any) error {
	err := toml.NewDecoder(bytes.NewReader(f.text)).DisallowUnknownFields().Decode(into)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		return f.Errorf(line, "%s", unknownKey(reflect.TypeOf(into), first.Key()))
	}
	if wrong, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := wrong.Position()
		return f.Errorf(line, "%s", f.explain(line, strings.TrimPrefix(wrong.Error(), "toml: ")))
	}
	if err != nil {
		return fmt.Errorf("%s: %s", f.Name, strings.TrimPrefix(err.Error(), "toml: "))
	}
	return nil
}

// Errorf returns an error about a line, counted from 1.
func (f *File) Errorf(line int, format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", f.Name, line, fmt.Sprintf(format, args...))
}

// LineOf returns the line on which the n-th [[table]] starts, counting n from 0.
func (f *File) LineOf(table string, n int) int {
	for i, line := range strings.Split(string(f.text), "\n") {
		if strings.HasPrefix(strings.Join(strings.Fields(line), ""), "[["+table+"]]") {
			n--
			if n < 0 {
				return i + 1
			}
		}
	}
	return 1
}

// LineOfKey returns the first line that sets a key.
func (f *File) LineOfKey(key string) int {
	return 1 + max(0, slices.IndexFunc(strings.Split(string(f.text), "\n"), func(line string) bool {
		name, _, _ := strings.Cut(line, "=")
		return strings.TrimSpace(name) == key
	}))
}

// explain adds the fix for the usual slips.
func (f *File) explain(number int, message string) string {
	lines := strings.Split(string(f.text), "\n")
	line, _, _ := strings.Cut(lines[min(max(number, 1), len(lines))-1], " #")
	key, value, hasValue := strings.Cut(line, "=")
	key, value = strings.TrimSpace(key), strings.TrimSpace(value)
	switch {
	case strings.HasPrefix(key, "[") && !strings.HasPrefix(key, "[[") && strings.HasSuffix(key, "]"):
		return fmt.Sprintf("%s must have two brackets: [%[1]s]", key)
	case strings.Contains(message, ";"):
		return message
	case strings.Contains(message, "U+000D"):
		return "a line ends in a bare carriage return; save the file with Unix or Windows line ends"
	case strings.Contains(line, "\u00a0"):
		return "the line has a no-break space, as text copied from a web page can; type its spaces again"
	case strings.Contains(message, "bool") || slices.Contains([]string{"yes", "no", "on", "off", "true", "false"}, strings.ToLower(value)) && value != "true" && value != "false":
		return fmt.Sprintf("%s is not a switch's value; write %s = true or false, without quotes", value, key)
	case strings.ContainsAny(value, "“”‘’"):
		return `TOML does not take curly quotes; use "`
	case strings.HasPrefix(value, "{"):
		return fmt.Sprintf(`each value in braces needs quotes, as in %s = {name = "value"}`, key)
	case strings.ContainsAny(value, "@?") && !strings.ContainsAny(value, `"'`):
		return "the value needs quotes" // and is not repeated, since it may hold a password
	case hasValue && value != "" && !strings.ContainsAny(value, `"'[`) && !strings.Contains(message, "already"):
		return fmt.Sprintf("the value needs quotes: %s = %q", key, value)
	case !hasValue && !strings.HasPrefix(key, "["):
		return message + `; a line has the form key = "value"`
	}
	return message
}

func unknownKey(root reflect.Type, key toml.Key) string {
	for i, name := range key {
		fields := fieldsOf(root)
		if next, known := fields[name]; known && i < len(key)-1 {
			root = next
			continue
		}
		var names []string
		for known := range fields {
			names = append(names, known)
		}
		slices.Sort(names)
		nearest := slices.MinFunc(append(names, ""), func(a, b string) int { return distance(name, a) - distance(name, b) })
		if nearest != "" && distance(name, nearest) <= 2 {
			return fmt.Sprintf("there is no key %q; did you mean %s?", name, nearest)
		}
		return fmt.Sprintf("there is no key %q here; use %s", name, strings.Join(names, ", "))
	}
	return "unknown key"
}

func fieldsOf(t reflect.Type) map[string]reflect.Type {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	fields := map[string]reflect.Type{}
	if t.Kind() == reflect.Struct {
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
