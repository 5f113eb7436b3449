//go:build linux && (amd64 || arm64)

package attach

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// compile builds a file of testdata into a folder, under a name.
func compile(t *testing.T, compiler, source, output string, flags ...string) string {
	t.Helper()
	args := append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", output, filepath.Join("testdata", source)}, flags...)
	harness.Run(t, exec.Command(testenv.Program(t, compiler), args...))
	return output
}

func build(t *testing.T, source string, flags ...string) string {
	t.Helper()
	return compile(t, "gcc", source, filepath.Join(harness.Dir(t), strings.TrimSuffix(source, ".c")), flags...)
}

// start returns once the program has written its first line.
func start(t *testing.T, command *exec.Cmd) *harness.Program {
	t.Helper()
	program := harness.Start(t, command)
	program.Line()
	return program
}

// order has obedient.c do things.
func order(t *testing.T, program *harness.Program, orders ...string) {
	t.Helper()
	for _, text := range orders {
		program.Say(text)
		harness.Says(t, program.Line(), "done")
	}
}

func procFile(program *harness.Program, name string) string {
	text, _ := os.ReadFile("/proc/" + program.PID() + "/" + name)
	return string(text)
}

func descriptors(program *harness.Program) int {
	entries, _ := os.ReadDir("/proc/" + program.PID() + "/fd")
	return len(entries)
}

// recording is a running `memcensus record --heap` that records every allocation.
type recording struct {
	*harness.Program
	t    *testing.T
	file string
}

func recordCommand(t *testing.T, pid string, flags ...string) (*exec.Cmd, string) {
	t.Helper()
	file := filepath.Join(harness.Dir(t), "heap.census")
	return harness.Command(t, slices.Concat([]string{"record", "--heap", "--heap-interval", "0", "-o", file}, flags, []string{pid})...), file
}

func attach(t *testing.T, target *harness.Program, flags ...string) *recording {
	t.Helper()
	command, file := recordCommand(t, target.PID(), flags...)
	return begin(t, command, file)
}

// begin returns after the first dump, which follows the attach.
func begin(t *testing.T, command *exec.Cmd, file string) *recording {
	t.Helper()
	r := &recording{harness.Start(t, command), t, file}
	harness.Eventually(t, "the recording has a dump", func() bool {
		if complaint := r.Errors(); complaint != "" {
			t.Fatal(complaint)
		}
		return strings.Contains(harness.Try(t, harness.Command(t, "report", file, "--table", "dumps")).Stdout, "periodic")
	})
	return r
}

// leave ends the recording, and returns its answer and its last stacks.
func (r *recording) leave() (string, harness.Rows) {
	r.t.Helper()
	must(r.t, r.Process.Signal(syscall.SIGINT))
	result := r.Wait()
	if result.Code() != 0 {
		r.t.Fatalf("the recorder failed: %s", result.Stderr)
	}
	return result.Stderr, harness.Table(r.t, r.file, "stacks", "--at", "last").Where("heap", "malloc")
}

func (r *recording) ctl(args ...string) string {
	r.t.Helper()
	result := harness.Try(r.t, harness.Command(r.t, append([]string{"ctl", "--recorder", r.PID()}, args...)...))
	return result.Stdout + result.Stderr
}

// through returns the rows whose stack has a function.
func through(rows harness.Rows, function string) harness.Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(row harness.Row) bool {
		frames, _ := row["frames"].([]any)
		return !slices.Contains(frames, any(function))
	})
}

func checkLive(t *testing.T, rows harness.Rows, want map[string]int64) {
	t.Helper()
	for function, bytes := range want {
		if got := through(rows, function).Sum("live_bytes"); got != bytes {
			t.Errorf("%s holds %d bytes, want %d", function, got, bytes)
		}
	}
}

// checkProfile attaches to obedient.c, and checks what one round of allocations leaves.
func checkProfile(t *testing.T, target *harness.Program) {
	t.Helper()
	r := attach(t, target)
	order(t, target, "allocate")
	_, rows := r.leave()
	checkLive(t, rows, oneRound)
}

var oneRound = map[string]int64{
	"later": 100000, "through_libc": 12, "through_pointer": 300, "first_use": 700, "in_thread": 800, "passing": 0, "older": 0,
}
