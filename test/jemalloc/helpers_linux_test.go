package jemalloc

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

// find returns the one file that matches any of some patterns.
func find(t *testing.T, dir string, patterns ...string) string {
	t.Helper()
	for _, pattern := range patterns {
		if found, _ := filepath.Glob(filepath.Join(dir, pattern)); len(found) > 0 {
			return found[0]
		}
	}
	testenv.Unavailable(t, "needs %s in %s", patterns[0], dir)
	return ""
}

func library(t *testing.T, dir string) string {
	t.Helper()
	return find(t, dir, "usr/lib/*/libjemalloc.so.2", "lib/libjemalloc.so.2")
}

func compile(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return testenv.CompileC(t, harness.Dir(t), filepath.Join("testdata", name), flags...)
}

// shapes is a running testdata/shapes.c.
type shapes struct {
	*harness.Program
	t *testing.T
}

// statistics are what jemalloc and the kernel say, in bytes.
type statistics struct {
	Allocated, Active, Dirty, Muzzy, Anonymous int64
	IsPadded                                   bool
}

// start runs a command with some options of jemalloc. Unless they say otherwise, free pages stay.
func start(t *testing.T, preload, options string, command ...string) shapes {
	t.Helper()
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "LD_PRELOAD="+preload, "MALLOC_CONF=narenas:4,dirty_decay_ms:-1"+options)
	return shapes{harness.Start(t, cmd), t}
}

// take takes steps, and returns the statistics once the calls that read them have made their own blocks.
func (s shapes) take(steps ...string) (after statistics) {
	s.t.Helper()
	for _, step := range append(steps, "nothing") {
		s.Say(step)
		harness.Decode(s.t, s.Line(), &after)
	}
	return after
}

// snapshot is a file, its nodes, and the answer that was printed with it.
type snapshot struct {
	t            *testing.T
	file, answer string
	nodes        harness.Rows
}

func snap(t *testing.T, pid string) snapshot {
	t.Helper()
	file := filepath.Join(t.TempDir(), "snap.census")
	result := harness.Memcensus(t, "snap", "-o", file, "--timeout", "1m", pid)
	return snapshot{t, file, result.Stdout + result.Stderr, harness.Table(t, file, "nodes")}
}

// node returns a node of the first process.
func (s snapshot) node(path string) harness.Row {
	s.t.Helper()
	rows := s.nodes.Where("path", path)
	if len(rows) == 0 {
		s.t.Fatalf("there is no %s:\n%s", path, s.answer)
	}
	return rows[0]
}

func (s snapshot) size(path string) int64 { return s.node(path).Int("size") }

func (s snapshot) entry(path, name string) harness.Row {
	entries, _ := s.node(path)["entries"].(map[string]any)
	cell, _ := entries[name].(map[string]any)
	return cell
}

// finding returns the text of the fragmentation finding, or nothing.
func (s snapshot) finding() string {
	for _, row := range harness.Table(s.t, s.file, "findings").Where("kind", "fragmentation") {
		return row.Text("text")
	}
	return ""
}

// agreesWith checks a walk of a heap at rest against jemalloc, and against the kernel.
func (s snapshot) agreesWith(truth statistics) {
	s.t.Helper()
	s.t.Logf("live %d, free %d; %+v", s.size("malloc/live"), s.size("malloc/free"), truth)
	if live := s.size("malloc/live"); live != truth.Allocated {
		s.t.Errorf("%d bytes are live, and stats.allocated is %d", live, truth.Allocated)
	}
	// jemalloc counts as active the page that pads each large block.
	free := s.entry("malloc/free", "free_size").Int("value")
	for _, class := range harness.Table(s.t, s.file, "size-classes") {
		if page := int64(os.Getpagesize()); class.Int("size") >= 4*page && truth.IsPadded {
			free += class.Int("live_count") * page
		}
	}
	harness.Near(s.t, "free", free, truth.Active-truth.Allocated+truth.Dirty+truth.Muzzy, 0.5)
	harness.Near(s.t, "muzzy", s.entry("malloc/free", "muzzy_size").Int("value"), truth.Muzzy, 10)
	if got := s.entry("malloc", "allocator").Text("value"); got != "jemalloc" || s.entry("malloc", "estimate") != nil {
		s.t.Errorf("got %v, want exact sizes of jemalloc", s.node("malloc"))
	}
	// The program's own variables and stacks take up to 3 MiB.
	resident := s.entry("malloc/live", "resident_size").Int("value") + s.size("malloc/free") + s.size("malloc/metadata")
	if rest := truth.Anonymous - resident; rest < 0 || rest > 3*mib {
		s.t.Errorf("the heap takes up %d bytes, of %d that are anonymous", resident, truth.Anonymous)
	}
	harness.CheckSums(s.t, s.file)
}
