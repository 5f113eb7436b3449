package heapdump

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/heapdump/peers"
)

// scratch holds the binary, and the dumps that tests share.
var scratch string

func TestMain(m *testing.M) {
	var err error
	scratch, err = os.MkdirTemp("", "heapdump-test-")
	if err == nil {
		defer os.RemoveAll(scratch)
		err = peers.Run(exec.Command("go", "build", "-o", scratch, testenv.Repo("cmd", "memcensus")))
	}
	if err != nil {
		panic(err)
	}
	m.Run()
}

type result struct {
	stdout, stderr string
	code           int
}

// run runs memcensus in the scratch folder.
func run(t *testing.T, stdin []byte, args ...string) result {
	t.Helper()
	command := exec.Command(filepath.Join(scratch, "memcensus"), args...)
	var stdout, stderr strings.Builder
	command.Dir, command.Stdin, command.Stdout, command.Stderr = scratch, bytes.NewReader(stdin), &stdout, &stderr
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	return result{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// heap returns what `memcensus heap` prints, which must be all that it says.
func heap(t *testing.T, args ...string) string {
	t.Helper()
	r := run(t, nil, append([]string{"heap"}, args...)...)
	if r.code != 0 || r.stderr != "" {
		t.Fatalf("heap %v: exit %d: %s", args, r.code, r.stderr)
	}
	return r.stdout
}

// row has the columns of every table that the tests read.
type row struct {
	ID, Example                               uint64
	Class, Name, Context, Kind, Layout, Reach string
	Via                                       string
	Text                                      *string
	Count, Shallow, Retained, Bytes, Objects  int64
	References, Change, Wasted                int64
	NewCount                                  int64  `json:"new_count"`
	AccumulatesIn                             string `json:"accumulates_in"`
}

func rows(t *testing.T, table string, args ...string) []row {
	t.Helper()
	var all []row
	if err := json.Unmarshal([]byte(heap(t, append(args, "--table", table, "--format", "json")...)), &all); err != nil {
		t.Fatal(err)
	}
	return all
}

// oracle runs a peer, and returns the fields of its lines by their first word.
func oracle(t *testing.T, command []string, args ...string) map[string][][]string {
	t.Helper()
	output, err := exec.Command(command[0], append(command[1:], args...)...).Output()
	if err != nil {
		t.Fatalf("%v: %v", command, err)
	}
	lines := map[string][][]string{}
	for line := range strings.Lines(string(output)) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		lines[fields[0]] = append(lines[fields[0]], fields[1:])
	}
	return lines
}

// spell joins figures as an oracle's fields are joined.
func spell(figures ...any) string { return strings.TrimSpace(fmt.Sprintln(figures...)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// expectReport checks that a report has the parts, whatever its spacing, and fits a terminal.
func expectReport(t *testing.T, report string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(report), " "), part) {
			t.Errorf("no %q in:\n%s", part, report)
		}
	}
	for line := range strings.Lines(report) {
		if utf8.RuneCountInString(line) > 81 && !strings.HasPrefix(line, "next:") {
			t.Errorf("this line is wider than 80 columns: %s", line)
		}
	}
}

var made sync.Map // by name, a function that makes a file once

// shared returns the path of a file in the scratch folder, which write makes for the first test that asks.
func shared(t *testing.T, name string, write func(path string) error) string {
	t.Helper()
	path := filepath.Join(scratch, name)
	once, _ := made.LoadOrStore(name, sync.OnceValue(func() error { return write(path) }))
	must(t, once.(func() error)())
	return path
}
