// Package live tests the real binary on real programs whose memory is known.
package live

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	mib = harness.MiB
	// size is what each mode of hardcase.c builds.
	size = 64 * mib
)

func newFile(t *testing.T) string { return filepath.Join(harness.Dir(t), "test.census") }

func hardcase(t *testing.T, args ...string) *exec.Cmd {
	return exec.Command(harness.Workload(t, "hardcase.c"), args...)
}

// ready starts a hardcase and returns the pid that it wants measured.
func ready(t *testing.T, command *exec.Cmd) string { return harness.Start(t, command).Line() }

// snapshot is a dump's file and the answer that was printed for it.
type snapshot struct {
	t            *testing.T
	file, answer string
}

func snapWith(t *testing.T, prepare func(*exec.Cmd) *exec.Cmd, args ...string) snapshot {
	t.Helper()
	file := newFile(t)
	result := harness.Run(t, prepare(harness.Command(t, append([]string{"snap", "-o", file}, args...)...)))
	harness.CheckSums(t, file)
	return snapshot{t, file, result.Stdout}
}

func snap(t *testing.T, args ...string) snapshot {
	t.Helper()
	return snapWith(t, func(c *exec.Cmd) *exec.Cmd { return c }, args...)
}

func (s snapshot) table(name string) harness.Rows { return harness.Table(s.t, s.file, name) }
func (s snapshot) summary() harness.Row           { return harness.Summary(s.t, s.file) }
func (s snapshot) footprint() int64               { return s.summary().Int("peak_footprint") }
func (s snapshot) ledger(root string) int64       { return s.table("ledger").Under(root).Sum("bytes") }

// isolated runs a shell script in new namespaces. In it, $mc is memcensus, $hardcase
// the workload, and the working directory is the one that is returned.
func isolated(t *testing.T, script string, namespaces ...string) (*exec.Cmd, string) {
	t.Helper()
	testenv.Root(t)
	command := exec.Command(testenv.Program(t, "unshare"), append(namespaces, "sh", "-ec", script)...)
	command.Dir = harness.Dir(t)
	command.Env = append(os.Environ(), "mc="+harness.Binary(t), "hardcase="+harness.Workload(t, "hardcase.c"))
	return command, command.Dir
}

func number(t *testing.T, text string) int {
	t.Helper()
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatal(err)
	}
	return n
}

func filled(t *testing.T, path string) string {
	t.Helper()
	if err := os.WriteFile(path, make([]byte, size), 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

// diskDir returns a directory that is not in memory, as /tmp may be.
func diskDir(t *testing.T) string { return tempDirIn(t, "/var/tmp") }

func tempDirIn(t *testing.T, parent string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "memcensus-test-")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}
