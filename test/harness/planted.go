package harness

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Planted returns the stacks that pass through a function at its line in a source file, which
// ends with the comment "planted: NAME". NAME is the function's own name, without its class.
func (rows Rows) Planted(t testing.TB, source, function string) Rows {
	t.Helper()
	text, err := os.ReadFile(source)
	comment := " planted: " + function[strings.LastIndex(function, ".")+1:] + "\n"
	before, _, found := strings.Cut(string(text), comment)
	if !found {
		t.Fatalf("%s has no %q: %v", source, comment, err)
	}
	line := int64(strings.Count(before, "\n") + 1)
	return slices.DeleteFunc(slices.Clone(rows), func(row Row) bool {
		frames, _ := row["frames"].([]any)
		locations, _ := row["locations"].([]any)
		i := slices.Index(frames, any(function))
		if i < 0 || len(locations) != len(frames) {
			return true
		}
		place, _ := locations[i].(map[string]any)
		return filepath.Base(Row(place).Text("file")) != filepath.Base(source) || Row(place).Int("line") != line
	})
}
