package golang

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

// build says how a program of testdata is made.
type build struct {
	goCommand string // "go" if empty
	noCgo     bool
	flags     []string
}

var strippedPIE = []string{"-buildmode=pie", "-ldflags=-s -w"}

func (b build) make(t *testing.T, name string) string {
	t.Helper()
	binary := filepath.Join(harness.Dir(t), name)
	if b.goCommand == "" {
		b.goCommand = "go"
	}
	command := exec.Command(testenv.Program(t, b.goCommand), append(append([]string{"build", "-buildvcs=false", "-o", binary}, b.flags...), "./"+name)...)
	command.Dir, command.Env = "testdata", append(os.Environ(), "GOROOT=", "GOTOOLCHAIN=local", "CGO_ENABLED=0")
	if !b.noCgo {
		command.Env = append(command.Env, "CGO_ENABLED=1", "CC="+testenv.Program(t, "gcc"))
	}
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return binary
}

// subject is a running program of testdata.
type subject struct {
	*harness.Program
	t *testing.T
}

func start(t *testing.T, binary string, commands ...string) subject {
	t.Helper()
	s := subject{harness.Start(t, exec.Command(binary, commands...)), t}
	s.Line()
	return s
}

func (s subject) do(command string) string {
	s.t.Helper()
	s.Say(command)
	return s.Line()
}

// figures runs a command that answers with pairs of a name and a number.
func (s subject) figures(command string) map[string]int64 {
	figures := map[string]int64{}
	for pair := range strings.FieldsSeq(s.do(command)) {
		name, number, _ := strings.Cut(pair, "=")
		figures[name], _ = strconv.ParseInt(number, 10, 64)
	}
	return figures
}

// snap returns the file of one dump.
func (s subject) snap(flags ...string) string {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "snap.census")
	harness.Memcensus(s.t, append([]string{"snap", "-o", file, "--timeout", "50s", s.PID()}, flags...)...)
	return file
}

func bytesUnder(ledger harness.Rows, root string) int64 { return ledger.Under(root).Sum("bytes") }

func entry(node harness.Row, name string) int64 {
	entries, _ := node["entries"].(map[string]any)
	cell, _ := entries[name].(map[string]any)
	return harness.Row(cell).Int("value")
}
