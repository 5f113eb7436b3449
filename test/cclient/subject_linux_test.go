package cclient

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The ways to build a client: a compiler and its flags.
const (
	plainC    = "gcc -std=c99 -O2"
	sanitized = "g++ -x c++ -std=c++11 -g -fsanitize=address,undefined -fno-sanitize-recover=all"
	musl      = "musl-gcc -std=c99 -static"
)

func compile(t *testing.T, build, output string, args ...string) string {
	t.Helper()
	words := strings.Fields(build)
	strict := []string{"-Wall", "-Wextra", "-Wpedantic", "-Werror", "-pthread", "-I", testenv.Repo("sdk", "c"), "-o", output}
	harness.Run(t, exec.Command(testenv.Program(t, words[0]), slices.Concat(words[1:], strict, args)...))
	return output
}

var compiling sync.Mutex

// subjectBinary builds testdata/subject.c once in each way.
func subjectBinary(t *testing.T, build string) string {
	t.Helper()
	compiling.Lock()
	defer compiling.Unlock()
	path := filepath.Join(filepath.Dir(harness.Binary(t)), "subject-"+strings.Fields(build)[0])
	if _, err := os.Stat(path); err == nil {
		return path
	}
	return compile(t, build, path, "testdata/subject.c")
}

// subject is a running testdata/subject.c.
type subject struct {
	*harness.Program
	t   *testing.T
	pid string
}

func start(t *testing.T, build string) subject {
	t.Helper()
	return launch(t, exec.Command(subjectBinary(t, build)))
}

// record starts a subject under `memcensus run`.
func record(t *testing.T, build string, flags ...string) (s subject, file string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "run.census")
	return launch(t, harness.Command(t, slices.Concat([]string{"run", "-q", "-o", file}, flags, []string{"--", subjectBinary(t, build)})...)), file
}

func launch(t *testing.T, command *exec.Cmd) subject {
	t.Helper()
	program := harness.Start(t, command)
	return subject{program, t, program.Line()}
}

func (s subject) do(command string) string {
	s.t.Helper()
	s.Say(command)
	return s.Line()
}

// finish also catches what the sanitizers have to say.
func (s subject) finish() {
	s.t.Helper()
	if result := s.Finish(); result.Code() != 0 || result.Stderr != "" {
		s.t.Errorf("the subject ended with status %v:\n%s", result.Status, result.Stderr)
	}
}

// snap waits as long as a loaded machine may need, unless flags say otherwise.
func snap(t *testing.T, pid string, flags ...string) (file, answer string) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "snap.census")
	args := slices.Concat([]string{"snap", "-o", file, "--timeout", "50s", "--provider-timeout", "40s"}, flags, []string{pid})
	return file, harness.Memcensus(t, args...).Stdout
}

func nodesOf(t *testing.T, pid string, flags ...string) harness.Rows {
	t.Helper()
	file, _ := snap(t, pid, flags...)
	return harness.Table(t, file, "nodes")
}

func inEachBuild(t *testing.T, test func(t *testing.T, build string), builds ...string) {
	t.Parallel()
	for _, build := range builds {
		t.Run(strings.Fields(build)[0], func(t *testing.T) { test(t, build) })
	}
}
