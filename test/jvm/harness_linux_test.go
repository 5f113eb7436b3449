package jvm

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// jdk is the home of one.
type jdk string

func (j jdk) tool(name string) string { return filepath.Join(string(j), "bin", name) }

func (j jdk) release() int {
	text, _ := os.ReadFile(filepath.Join(string(j), "release"))
	digits := regexp.MustCompile(`(?m)^JAVA_VERSION="(\d+)`).FindSubmatch(text)
	if digits == nil {
		return 0
	}
	release, _ := strconv.Atoi(string(digits[1]))
	return release
}

func defaultJDK(t *testing.T) jdk {
	javac, err := filepath.EvalSymlinks(testenv.Program(t, "javac"))
	must(t, err)
	return jdk(filepath.Dir(filepath.Dir(javac)))
}

func eachJDK(t *testing.T, test func(*testing.T, jdk)) {
	installed, _ := filepath.Glob("/usr/lib/jvm/*")
	seen := map[int]bool{}
	for _, home := range slices.Concat([]string{string(defaultJDK(t))}, installed, filepath.SplitList(os.Getenv("MEMCENSUS_TEST_JDKS"))) {
		j := jdk(home)
		if _, err := os.Stat(j.tool("jcmd")); err == nil && j.release() >= 17 && !seen[j.release()] {
			seen[j.release()] = true
			t.Run("jdk"+strconv.Itoa(j.release()), func(t *testing.T) { test(t, j) })
		}
	}
	if len(seen) == 0 {
		testenv.Unavailable(t, "needs JDK 17 or later")
	}
}

var compiled sync.Once

// classes returns the folder with Subject.class and its native library.
func classes(t *testing.T) string {
	dir := filepath.Join(filepath.Dir(harness.Binary(t)), "classes")
	compiled.Do(func() {
		j := defaultJDK(t)
		harness.Run(t, exec.Command(j.tool("javac"), "--release", "17", "-d", dir, "testdata/Subject.java"))
		include := filepath.Join(string(j), "include")
		library := testenv.CompileC(t, dir, "testdata/references.c", "-g", "-shared", "-fPIC", "-I"+include, "-I"+include+"/linux")
		must(t, os.Rename(library, filepath.Join(dir, "libreferences.so")))
	})
	return dir
}

// java returns the command line of Subject.
func (j jdk) java(options ...string) []string {
	return slices.Concat([]string{j.tool("java"), "-Xmx1g", "-Djava.library.path=."}, options, []string{"Subject"})
}

// command has next to no environment, since a heap dump would hold it.
func command(t *testing.T, words ...string) *exec.Cmd {
	c := exec.Command(words[0], words[1:]...)
	c.Dir, c.Env = classes(t), []string{"PATH=/usr/bin:/bin"}
	return c
}

// subject is a running Subject.java.
type subject struct {
	*harness.Program
	t   *testing.T
	pid string // as it knows itself
}

func start(t *testing.T, c *exec.Cmd) *subject {
	t.Helper()
	program := harness.Start(t, c)
	s := &subject{program, t, program.Line()}
	// It runs first, and lets the JVM remove its files from /tmp.
	t.Cleanup(func() {
		_ = program.Process.Signal(syscall.SIGCONT)
		program.Finish()
	})
	return s
}

// do also shows that the JVM is alive, and has printed nothing else.
func (s *subject) do(orders ...string) {
	s.t.Helper()
	for _, order := range orders {
		s.Say(order)
		if s.Line() != "done" {
			s.t.Fatalf("the JVM printed something else than its answer to %q", order)
		}
	}
}

func (s *subject) ask(question string) int64 {
	s.t.Helper()
	s.Say(question)
	answer, err := strconv.ParseInt(s.Line(), 10, 64)
	must(s.t, err)
	return answer
}

// recorder is a running memcensus.
type recorder struct {
	*harness.Program
	t    *testing.T
	file string
}

func newFile(t *testing.T) string { return filepath.Join(harness.Dir(t), "java.census") }

// record returns once the recorder has taken a dump.
func record(t *testing.T, pid string, flags ...string) recorder {
	t.Helper()
	file := newFile(t)
	r := recorder{harness.Start(t, harness.Command(t, slices.Concat([]string{"record", "-o", file, pid}, flags)...)), t, file}
	harness.Eventually(t, "the recorder answers", func() bool {
		if strings.Contains(r.Errors(), "memcensus:") {
			t.Fatal(r.Errors())
		}
		return r.try("dump").Code() == 0
	})
	return r
}

// launch runs a JVM under `run --heap`.
func launch(t *testing.T, java []string, env string, flags ...string) (*subject, recorder) {
	t.Helper()
	file := newFile(t)
	c := command(t, slices.Concat([]string{harness.Binary(t), "run", "--heap", "-o", file}, flags, []string{"--"}, java)...)
	c.Env = append(c.Env, strings.Fields(env)...)
	s := start(t, c)
	return s, recorder{s.Program, t, file}
}

func (r recorder) try(words ...string) harness.Result {
	return harness.Try(r.t, harness.Command(r.t, append([]string{"ctl", "--recorder", r.PID()}, words...)...))
}

func (r recorder) ctl(words ...string) string {
	r.t.Helper()
	result := r.try(words...)
	if result.Code() != 0 {
		r.t.Fatalf("ctl %s: %s%s", words, result.Stdout, result.Stderr)
	}
	return result.Stdout + result.Stderr
}

// stop ends a `record`.
func (r recorder) stop() {
	r.t.Helper()
	must(r.t, r.Process.Signal(syscall.SIGINT))
	r.Wait()
}

func (r recorder) stacks(heap string, flags ...string) harness.Rows {
	r.t.Helper()
	if len(flags) == 0 {
		flags = []string{"--at", "last"}
	}
	return harness.Table(r.t, r.file, "stacks", append([]string{"--heap-name", heap}, flags...)...)
}

// in returns the stacks whose innermost function is the given one.
func in(rows harness.Rows, function string) harness.Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(row harness.Row) bool {
		frames, _ := row["frames"].([]any)
		return len(frames) == 0 || frames[len(frames)-1] != function
	})
}

// entry returns a number among the entries of a node, or 0.
func entry(nodes harness.Rows, path, name string) int64 {
	for _, node := range nodes.Where("path", path) {
		entries, _ := node["entries"].(map[string]any)
		value, _ := entries[name].(map[string]any)
		return harness.Row(value).Int("value")
	}
	return 0
}

func snap(t *testing.T, pid string) (file, answer string) {
	t.Helper()
	file = newFile(t)
	return file, harness.Memcensus(t, "snap", "-o", file, pid).Stdout
}
