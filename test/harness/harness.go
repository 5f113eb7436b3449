// Package harness runs the real memcensus binary on real programs, for the
// end-to-end tests and the benchmarks.
package harness

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
)

// MiB is a mebibyte.
const MiB = 1 << 20

// timeout is how long anything may take before a test gives up. It is no
// measure of speed.
const timeout = time.Minute

// buildDir is readable by everyone, because some tests drop root.
var buildDir string

// Main runs a package's tests, and exits. Call it from TestMain.
func Main(m *testing.M) {
	var err error
	buildDir, err = os.MkdirTemp("", "memcensus-test-")
	exitOn(err)
	exitOn(errors.Join(os.Chmod(buildDir, 0o755), logRaces()))
	code := m.Run()
	races := loggedRaces()
	_ = os.RemoveAll(buildDir)
	exitOn(races)
	os.Exit(code)
}

// Build compiles memcensus into dir, as the README does, or with the race detector.
func Build(dir string) (string, error) {
	binary := filepath.Join(dir, "memcensus")
	cgo := "CGO_ENABLED=0"
	if detectsRaces {
		cgo = "CGO_ENABLED=1"
	}
	build := exec.Command("go", "build", fmt.Sprint("-race=", detectsRaces), "-o", binary, "./cmd/memcensus")
	build.Dir, build.Env = testenv.Repo(), append(os.Environ(), cgo)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build memcensus: %w\n%s", err, output)
	}
	return binary, nil
}

var binary = sync.OnceValues(func() (string, error) { return Build(buildDir) })

// Binary returns the path of memcensus.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

var compiled sync.Map

// Workload returns the path of a file in test/workloads, compiled if it is C.
func Workload(t testing.TB, name string) string {
	t.Helper()
	source := testenv.Repo("test", "workloads", name)
	if filepath.Ext(name) != ".c" {
		return source
	}
	path, ok := compiled.Load(name)
	if !ok {
		path = testenv.CompileC(t, buildDir, source)
		compiled.Store(name, path)
	}
	return path.(string)
}

// Dir returns a temporary directory that any user may write to.
func Dir(t testing.TB) string {
	t.Helper()
	// Short, because a Unix socket's path is limited.
	dir, err := os.MkdirTemp("", "mc")
	if err == nil {
		t.Cleanup(func() { _ = os.RemoveAll(dir) })
		err = os.Chmod(dir, 0o777)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

// Command returns a command that runs memcensus.
func Command(t testing.TB, args ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(Binary(t), args...)
}

// Nobody is the user and group that tests run as when they drop root.
const Nobody = 65534

// Unprivileged makes a command run as an ordinary user.
func Unprivileged(command *exec.Cmd) *exec.Cmd {
	if os.Geteuid() == 0 {
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: Nobody, Gid: Nobody}}
	}
	if command.Dir == "" {
		command.Dir = "/"
	}
	return command
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	Status         syscall.WaitStatus
}

// Code returns the exit status, or -1 after a signal.
func (r Result) Code() int { return r.Status.ExitStatus() }

// Try runs a command to its end, however that is.
func Try(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	timer := time.AfterFunc(timeout, func() { _ = command.Process.Kill() })
	defer timer.Stop()
	if err := command.Wait(); err != nil && !errors.As(err, new(*exec.ExitError)) {
		t.Fatal(err)
	}
	return Result{stdout.String(), stderr.String(), command.ProcessState.Sys().(syscall.WaitStatus)}
}

// Run runs a command that must succeed.
func Run(t testing.TB, command *exec.Cmd) Result {
	t.Helper()
	result := Try(t, command)
	if result.Code() != 0 {
		t.Fatalf("%s: %v\n%s%s", command, command.ProcessState, result.Stdout, result.Stderr)
	}
	return result
}

// Memcensus runs memcensus, which must succeed.
func Memcensus(t testing.TB, args ...string) Result {
	t.Helper()
	return Run(t, Command(t, args...))
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Near checks that a size lies within a percentage of the truth.
func Near(t testing.TB, what string, got, want int64, percent float64) {
	t.Helper()
	if off := 100 * float64(got-want) / float64(want); off < -percent || off > percent {
		t.Errorf("%s is %.2f MiB, which is %+.1f%% from %.2f MiB; want within %g%%",
			what, float64(got)/MiB, off, float64(want)/MiB, percent)
	}
}

// Says checks that output has a phrase, wherever its lines are broken.
func Says(t testing.TB, output, phrase string) {
	t.Helper()
	if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
		t.Errorf("the output lacks %q:\n%s", phrase, output)
	}
}

// Decode parses JSON, keeping integers exact.
func Decode(t testing.TB, text string, into any) {
	t.Helper()
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if err := decoder.Decode(into); err != nil {
		t.Fatalf("%v in %q", err, text)
	}
}
