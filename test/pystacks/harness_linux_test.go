package pystacks

import (
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

const (
	mib      = harness.MiB
	planted  = "testdata/planted.py"
	interval = 8192
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// eachPython runs parallel subtests.
func eachPython(t *testing.T, test func(t *testing.T, version testenv.Version, python string)) {
	testenv.EachVersion(t, "Python", func(t *testing.T, version testenv.Version) {
		t.Parallel()
		test(t, version, version.Program(t, "python3"))
	})
}

// somePythons is eachPython for the versions that differ in what a test is about.
func somePythons(t *testing.T, numbers string, test func(t *testing.T, version testenv.Version, python string)) {
	eachPython(t, func(t *testing.T, version testenv.Version, python string) {
		if slices.Contains(strings.Fields(numbers), version.Number) {
			test(t, version, python)
		}
	})
}

func isFreeThreaded(version testenv.Version) bool { return strings.HasSuffix(version.Number, "t") }

// subject is a running planted.py.
type subject struct {
	*harness.Program
	t *testing.T
}

func start(t *testing.T, words ...string) subject {
	command := exec.Command(words[0], words[1:]...)
	command.Env = append(os.Environ(), "PYTHONDONTWRITEBYTECODE=1", "OPENBLAS_NUM_THREADS=1")
	return subject{harness.Start(t, command), t}
}

// do evaluates expressions, and returns the value of the last.
func (s subject) do(expressions ...string) (value string) {
	for _, expression := range expressions {
		s.Say(expression)
		value = s.Line()
	}
	return value
}

func (s subject) number(expression string) int64 {
	number, err := strconv.ParseInt(s.do(expression), 10, 64)
	must(s.t, err)
	return number
}

func (s subject) end() {
	s.t.Helper()
	if result := s.Finish(); result.Code() != 0 {
		s.t.Errorf("it ended with %v: %s", result.Status, result.Stderr)
	}
}

type recorder struct {
	*harness.Program
	t    *testing.T
	file string
}

func heapFlags(t *testing.T) (flags []string, file string) {
	file = filepath.Join(harness.Dir(t), "python.census")
	return []string{"--heap", "--heap-interval", strconv.Itoa(interval), "-o", file}, file
}

// launch runs a command under `run --heap`. Flags for that may come first, and end with "--".
func launch(t *testing.T, words ...string) (subject, recorder) {
	flags, file := heapFlags(t)
	if !slices.Contains(words, "--") {
		flags = append(flags, "--")
	}
	s := start(t, slices.Concat([]string{harness.Binary(t), "run", "-q"}, flags, words)...)
	return s, recorder{s.Program, t, file}
}

// attach returns once the subject's objects are being recorded.
func attach(t *testing.T, s subject) recorder {
	flags, file := heapFlags(t)
	r := recorder{harness.Start(t, harness.Command(t, append([]string{"record", s.PID()}, flags...)...)), t, file}
	harness.Eventually(t, "the recorder answers", func() bool { return r.try("dump").Code() == 0 })
	harness.Eventually(t, "objects are recorded", func() bool {
		s.do("temporary(1)")
		return len(r.now().Where("heap", "python")) > 0
	})
	return r
}

func (r recorder) try(words ...string) harness.Result {
	return harness.Try(r.t, harness.Command(r.t, append([]string{"ctl", "--recorder", r.PID()}, words...)...))
}

func (r recorder) ctl(words ...string) {
	r.t.Helper()
	if result := r.try(words...); result.Code() != 0 {
		r.t.Fatalf("ctl %s: %s%s", words, result.Stdout, result.Stderr)
	}
}

// now returns the stacks of a new dump.
func (r recorder) now() harness.Rows {
	r.t.Helper()
	r.ctl("dump")
	return harness.Table(r.t, r.file, "stacks", "--at", "last")
}

// report returns the whole report, which has the notes on what a profile lacks.
func (r recorder) report() string { return harness.Memcensus(r.t, "report", r.file).Stdout }

func (r recorder) stop() {
	must(r.t, r.Process.Signal(syscall.SIGINT))
	r.Wait()
}

func live(t *testing.T, stacks harness.Rows, function string) int64 {
	t.Helper()
	return stacks.Planted(t, planted, function).Sum("live_bytes")
}

// holds checks the live bytes under a planted line, to five standard errors and 1%.
func holds(t *testing.T, stacks harness.Rows, function string, want int64) {
	t.Helper()
	harness.Near(t, "what "+function+" holds", live(t, stacks, function), want, 1+500*math.Sqrt(interval/float64(want)))
}

// chainBytes is what chain asks for, by the interpreter's own sizes.
func chainBytes(s subject, mebibytes int64) int64 {
	return mebibytes * mib / 512 * s.number("sys.getsizeof((0, 0)) + sys.getsizeof(bytes(400))")
}

func framesOf(row harness.Row) (names []string) {
	frames, _ := row["frames"].([]any)
	for _, frame := range frames {
		name, _ := frame.(string)
		names = append(names, name)
	}
	return names
}
