package compat

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

var update = flag.Bool("update", false, "write the fixtures that do not exist, and add what is new to surface.txt")

func TestMain(m *testing.M) {
	if way := os.Getenv(clientVariable); way != "" {
		playClient(way, os.Args[1])
		return
	}
	harness.Main(m)
}

// eachFixture runs a test for every release's files that match a pattern.
func eachFixture(t *testing.T, pattern string, test func(t *testing.T, path string)) {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join("testdata", "*", pattern))
	if len(paths) == 0 {
		t.Fatalf("no release has %s", pattern)
	}
	for _, path := range paths {
		t.Run(path, func(t *testing.T) { test(t, path) })
	}
}

// isToBeWritten is never true of a file that exists: a released fixture stays as it is.
func isToBeWritten(path string) bool {
	_, err := os.Stat(path)
	return *update && os.IsNotExist(err)
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
