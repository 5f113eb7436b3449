package slabs

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

func compile(t *testing.T, flags ...string) string {
	t.Helper()
	return testenv.CompileC(t, harness.Dir(t), filepath.Join("testdata", "steps.c"), flags...)
}

// library is one build of an allocator.
type library struct {
	testenv.Version
	program, path string
}

// find returns a file in one of the places where a version has its libraries, or "".
func find(version testenv.Version, pattern string) string {
	for _, folder := range []string{"usr/lib/*-linux-gnu", "lib"} {
		if matches, _ := filepath.Glob(filepath.Join(version.Dir, folder, pattern)); matches != nil {
			return matches[0]
		}
	}
	return ""
}

// eachLibrary runs a subtest for every tested version of both allocators.
func eachLibrary(t *testing.T, test func(*testing.T, library)) {
	t.Helper()
	program := compile(t)
	for name, pattern := range map[string]string{"mimalloc": "libmimalloc.so.?", "tcmalloc": "libtcmalloc_minimal.so.4"} {
		t.Run(name, func(t *testing.T) {
			testenv.EachVersion(t, name, func(t *testing.T, version testenv.Version) {
				path := find(version, pattern)
				if path == "" {
					testenv.Unavailable(t, "needs %s", pattern)
				}
				test(t, library{version, program, path})
			})
		})
	}
}

// start runs testdata/steps.c on the library, with the version's own loader if it has one.
func (l library) start(t *testing.T, env ...string) *subject {
	t.Helper()
	if loader := find(l.Version, "ld-linux-*"); loader != "" && l.Source != "system" {
		return start(t, env, loader, "--library-path", filepath.Dir(loader), "--preload", l.path, l.program)
	}
	return start(t, append(env, "LD_PRELOAD="+l.path), l.program)
}

// subject is a program that does a step for each line, and answers with a number.
type subject struct {
	t *testing.T
	*harness.Program
	pid int
}

func start(t *testing.T, env []string, path string, args ...string) *subject {
	t.Helper()
	command := exec.Command(path, args...)
	command.Env = append(os.Environ(), env...)
	program := harness.Start(t, command)
	return &subject{t, program, program.Process.Pid}
}

// do returns the answer to the last step.
func (s *subject) do(steps ...string) (answer int64) {
	s.t.Helper()
	for _, step := range steps {
		s.Say(step)
		harness.Decode(s.t, s.Line(), &answer)
	}
	return answer
}

func (s *subject) resident() int64 { return harness.Usage(s.t, s.pid, "RssAnon") }

// snapshot is a file, its nodes, and the answer that was printed with it.
type snapshot struct {
	t            *testing.T
	file, answer string
	nodes        harness.Rows
}

func (s *subject) snap() snapshot {
	s.t.Helper()
	file := filepath.Join(s.t.TempDir(), "snap.census")
	result := harness.Memcensus(s.t, "snap", "-o", file, "--timeout", "1m", strconv.Itoa(s.pid))
	return snapshot{s.t, file, result.Stdout + result.Stderr, harness.Table(s.t, file, "nodes")}
}

func (s snapshot) node(path string) harness.Row {
	s.t.Helper()
	found := s.nodes.Where("path", path)
	if len(found) == 0 {
		s.t.Fatalf("there is no %s:\n%s", path, s.answer)
	}
	return found.One(s.t)
}

func (s snapshot) live() int64 { s.t.Helper(); return s.node("malloc/live").Int("size") }

func (s snapshot) entry(path, name string) harness.Row {
	s.t.Helper()
	entries, _ := s.node(path)["entries"].(map[string]any)
	cell, _ := entries[name].(map[string]any)
	return cell
}

// agrees checks the live bytes of a heap at rest. The C and C++ libraries hold a little besides.
func (s snapshot) agrees(what string, live int64) {
	s.t.Helper()
	s.t.Logf("%s: %d live, and the walk gave %+d", what, live, s.live()-live)
	harness.Near(s.t, what, s.live(), live, 1)
	if mark := s.entry("malloc", "estimate"); mark != nil {
		s.t.Errorf("%s: a heap at rest is marked %v", what, mark)
	}
}
