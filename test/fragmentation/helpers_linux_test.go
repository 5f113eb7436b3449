package fragmentation

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

func compile(t *testing.T, name string, flags ...string) string {
	t.Helper()
	return testenv.CompileC(t, harness.Dir(t), filepath.Join("testdata", name), flags...)
}

// start runs a program until it has printed a line.
func start(t *testing.T, env []string, path string, args ...string) *harness.Program {
	t.Helper()
	command := exec.Command(path, args...)
	command.Env = append(os.Environ(), env...)
	program := harness.Start(t, command)
	program.Line()
	return program
}

// oracle is testdata/oracle.c.
type oracle struct{ library, dir string }

// truth is what glibc says, in bytes.
type truth struct{ Live, Mmapped, Free, Fast, Trimmed int64 }

func newOracle(t *testing.T) oracle {
	t.Helper()
	return oracle{compile(t, "oracle.c", "-shared", "-fPIC"), harness.Dir(t)}
}

func (o oracle) env() []string { return []string{"LD_PRELOAD=" + o.library, "ORACLE_DIR=" + o.dir} }

// ask trims the heap of the process.
func (o oracle) ask(t *testing.T, pid int) (answer truth) {
	t.Helper()
	if err := syscall.Kill(pid, syscall.Signal(40)); err != nil {
		t.Fatal(err)
	}
	var text []byte
	harness.Eventually(t, "the oracle answers", func() bool {
		text, _ = os.ReadFile(filepath.Join(o.dir, strconv.Itoa(pid)))
		return len(text) > 0
	})
	harness.Decode(t, string(text), &answer)
	return answer
}

// snapshot is a file, and the answer that was printed with it.
type snapshot struct {
	t            *testing.T
	file, answer string
}

func snap(t *testing.T, pid int, flags ...string) snapshot {
	t.Helper()
	file := filepath.Join(t.TempDir(), "snap.census")
	args := append([]string{"snap", "-o", file, "--timeout", "1m", strconv.Itoa(pid)}, flags...)
	result := harness.Memcensus(t, args...)
	return snapshot{t, file, result.Stdout + result.Stderr}
}

func (s snapshot) table(name string, flags ...string) harness.Rows {
	s.t.Helper()
	return harness.Table(s.t, s.file, name, flags...)
}

func (s snapshot) findings() harness.Rows { return s.table("findings").Where("kind", "fragmentation") }

func entry(node harness.Row, name string) harness.Row {
	cell, _ := node["entries"].(map[string]any)[name].(map[string]any)
	return cell
}

// agreesWith checks a walk against the oracle: live and free to the byte.
func (s snapshot) agreesWith(glibc truth) {
	s.t.Helper()
	nodes := s.table("nodes")
	if len(nodes.Where("path", "malloc/live")) == 0 {
		s.t.Fatalf("the heap was not walked:\n%s", s.answer)
	}
	live, free := nodes.Where("path", "malloc/live").One(s.t), nodes.Where("path", "malloc/free").One(s.t)
	trim := entry(free, "trim_size").Int("value")
	got := truth{live.Int("size"), entry(live, "mmapped_size").Int("value"), entry(free, "free_size").Int("value"), glibc.Fast, glibc.Trimmed}
	if got != glibc {
		s.t.Errorf("the walk gave %+v, and mallinfo2 %+v", got, glibc)
	}
	s.t.Logf("%+v; the trim estimate was %d", glibc, trim)
	if off := max(trim-glibc.Trimmed, glibc.Trimmed-trim); off > max(glibc.Trimmed/100, 32<<10) {
		s.t.Errorf("the trim estimate is %d bytes, and malloc_trim returned %d", trim, glibc.Trimmed)
	}
}

// declines checks that there is a reason, and neither a figure nor a gap.
func (s snapshot) declines(reason string) {
	s.t.Helper()
	harness.Says(s.t, s.answer, reason)
	node := s.table("nodes").One(s.t)
	if node["size"] != nil || !strings.Contains(entry(node, "walk").Text("value"), reason) {
		s.t.Errorf("the only node is %v; want no size, and the reason %q", node, reason)
	}
	if missing := s.table("dumps").Sum("missing"); missing != 0 || len(s.findings()) > 0 {
		s.t.Errorf("%d processes count as missing, and the findings are %v; want neither", missing, s.findings())
	}
}
