//go:build linux && amd64

package heap

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

// hangLimit turns a deadlock into a failure. No test comes near it.
const hangLimit = 3 * time.Minute

var (
	exact   = source.HeapOptions{Interval: model.Known(0)}
	sampled = source.HeapOptions{}
)

// compile builds a file of testdata with the named compiler, in a folder that
// every user can read.
func compile(t *testing.T, compiler, file string, flags ...string) string {
	t.Helper()
	dir := t.TempDir()
	for _, path := range []string{dir, filepath.Dir(dir)} {
		must(t, os.Chmod(path, 0o755))
	}
	output := filepath.Join(dir, strings.TrimSuffix(filepath.Base(file), filepath.Ext(file)))
	if !filepath.IsAbs(file) {
		file = filepath.Join("testdata", file)
	}
	tool(t, compiler, append([]string{"-O2", "-Wall", "-Wextra", "-Werror", "-pthread", "-o", output, file}, flags...)...)
	return output
}

func tool(t *testing.T, name string, args ...string) {
	t.Helper()
	if text, err := exec.Command(testenv.Program(t, name), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %v: %v\n%s", name, args, err, text)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newSource(t *testing.T, options source.HeapOptions) *malloc.Source {
	t.Helper()
	s, err := malloc.New(sourcetest.NewHost(), options)
	must(t, err)
	t.Cleanup(func() { must(t, s.Close()) })
	return s
}

// target is a running command under the profiler.
type target struct {
	*malloc.Source
	t      *testing.T
	cmd    *exec.Cmd
	stdin  io.Writer
	stdout *bufio.Reader
	stderr bytes.Buffer
}

func environ(s *malloc.Source, env []string) []string {
	return (&sourcetest.Driver{Source: s}).Environ(env)
}

func launch(t *testing.T, s *malloc.Source, command ...string) *target {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), hangLimit)
	x := &target{Source: s, t: t, cmd: exec.CommandContext(ctx, command[0], command[1:]...)}
	x.cmd.Env, x.cmd.Stderr = environ(s, os.Environ()), &x.stderr
	stdin, err := x.cmd.StdinPipe()
	must(t, err)
	stdout, err := x.cmd.StdoutPipe()
	must(t, err)
	x.stdin, x.stdout = stdin, bufio.NewReader(stdout)
	must(t, x.cmd.Start())
	t.Cleanup(func() {
		cancel()
		_ = x.cmd.Wait() // most tests have waited already
	})
	return x
}

func (x *target) pid() int { return x.cmd.Process.Pid }

// line returns the next line of output. A checkpoint is an empty one.
func (x *target) line() string {
	x.t.Helper()
	line, err := x.stdout.ReadString('\n')
	if err != nil {
		x.t.Fatalf("%v ended early: %v\n%s", x.cmd.Args, x.cmd.Wait(), &x.stderr)
	}
	return strings.TrimSpace(line)
}

func (x *target) resume() {
	x.t.Helper()
	_, err := x.stdin.Write([]byte{0})
	must(x.t, err)
}

// finish waits for success, and returns the rest of the output.
func (x *target) finish() string {
	x.t.Helper()
	output, _ := io.ReadAll(x.stdout)
	if err := x.cmd.Wait(); err != nil {
		x.t.Fatalf("%v: %v\n%s", x.cmd.Args, err, &x.stderr)
	}
	return string(output)
}

// describe returns a process as the kernel source would.
func describe(t *testing.T, pid int) model.ProcessInfo {
	t.Helper()
	text, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	must(t, err)
	fields := strings.Fields(string(text[bytes.LastIndexByte(text, ')')+1:]))
	flags, _ := strconv.Atoi(fields[6])
	stack, _ := strconv.ParseUint(fields[25], 10, 64)
	return model.ProcessInfo{Image: model.Image{PID: pid, StartStack: stack, Forked: flags&0x40 != 0}}
}

func (x *target) collect(pid int) model.Report {
	subject := source.Subject{Proc: describe(x.t, pid), Sample: &model.ProcessSample{}}
	return (&sourcetest.Driver{Source: x.Source}).Collect(x.t.Context(), subject, source.Request{Detail: model.Detailed}).Report
}

// eventually waits for something that must happen, however slow the machine is.
func eventually(t *testing.T, what string, happened func() bool) {
	t.Helper()
	for deadline := time.Now().Add(hangLimit); !happened(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// profile runs a command to its end, and returns its processes' heaps and its output.
func profile(t *testing.T, options source.HeapOptions, command ...string) ([]source.HeapState, string) {
	t.Helper()
	x := launch(t, newSource(t, options), command...)
	output := x.finish()
	return x.Ended(), output
}

func profilesOf(heaps []source.HeapState) (profiles []model.Profile) {
	for _, heap := range heaps {
		profiles = append(profiles, heap.Profiles...)
	}
	return profiles
}

// under returns the samples of one heap that have function on their stack.
func under(profiles []model.Profile, heap, function string) (samples []model.Sample) {
	for _, p := range profiles {
		for _, sample := range p.Samples {
			if p.Heap == heap && slices.Contains(sample.Stack.Names(), function) {
				samples = append(samples, sample)
			}
		}
	}
	return samples
}

type totals struct{ count, bytes, liveCount, liveBytes int64 }

func leaked(count, size int64) totals { return totals{count, count * size, count, count * size} }

func sum(samples []model.Sample) (all totals) {
	for _, s := range samples {
		all = totals{all.count + s.AllocatedCount, all.bytes + s.AllocatedBytes, all.liveCount + s.LiveCount(), all.liveBytes + s.LiveBytes()}
	}
	return all
}

func expect(t *testing.T, profiles []model.Profile, function string, want totals) {
	t.Helper()
	if got := sum(under(profiles, "malloc", function)); got != want {
		t.Errorf("%s has %+v, want %+v", function, got, want)
	}
}

func expectProblem(t *testing.T, problems []model.Problem, words string) {
	t.Helper()
	if !slices.ContainsFunc(problems, func(p model.Problem) bool { return strings.Contains(p.Text, words) }) {
		t.Errorf("the problems %v do not say %q", problems, words)
	}
}

func expectNoProblems(t *testing.T, heaps []source.HeapState) {
	t.Helper()
	for _, heap := range heaps {
		if len(heap.Problems) > 0 {
			t.Errorf("%s has problems: %v", heap.Proc.Name, heap.Problems)
		}
	}
}

func sizeOf(nodes []model.Node, path string) model.Amount {
	for _, node := range nodes {
		if node.Path == path {
			return node.Size
		}
	}
	return model.Amount{}
}
