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

// MaxBytes is the size of the largest file that is read.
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
		message := strings.TrimPrefix(wrong.Error(), "toml: ")
		return f.Errorf(line, "%s", f.explain(reflect.TypeOf(into), line, message))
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
