package compat

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// surface lists what users can depend on, a line each.
type surface map[string]bool

func (s surface) add(words ...string) { s[strings.Join(words, " ")] = true }

func TestNothingThatWasReleasedIsGone(t *testing.T) {
	const path = "testdata/surface.txt"
	offered := surface{}
	offered.addCommands()
	offered.addTables(t)
	offered.addSettings()
	offered.addClickHouse(t)
	offered.addProtobuf()
	offered.addAgent(t)
	offered.addGoSDK(t)
	offered.addCClient(t)

	released := strings.Split(strings.TrimSpace(readFile(t, path)), "\n")
	for _, line := range released {
		if !offered[line] {
			t.Errorf("this was released, and is gone or has changed: %s", line)
		}
	}
	if *update {
		for line := range offered {
			released = append(released, line)
		}
		slices.Sort(released)
		must(t, os.WriteFile(path, []byte(strings.Join(slices.Compact(released), "\n")+"\n"), 0o644))
	}
}
