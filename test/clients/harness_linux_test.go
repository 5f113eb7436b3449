package clients

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/client"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

// timeout bounds what should happen at once, however loaded the machine is.
const timeout = time.Minute

var (
	binaries string // a directory that every user can read
	built    sync.Map
)

func TestMain(m *testing.M) {
	var err error
	binaries, err = os.MkdirTemp("", "clients")
	if err == nil {
		err = os.Chmod(binaries, 0o755)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(binaries)
	m.Run()
}

// build compiles the program in a directory of the repository, once.
func build(t *testing.T, directory string) string {
	t.Helper()
	path := filepath.Join(binaries, filepath.Base(directory))
	compile, _ := built.LoadOrStore(directory, sync.OnceValues(func() ([]byte, error) {
		command := exec.Command("go", "build", "-C", testenv.Repo(directory), "-o", path)
		command.Env = append(os.Environ(), "CGO_ENABLED=0")
		return command.CombinedOutput()
	}))
	if output, err := compile.(func() ([]byte, error))(); err != nil {
		t.Fatalf("build %s: %v\n%s", directory, err, output)
	}
	return path
}

func subjectCommand(t *testing.T, steps ...string) *exec.Cmd {
	t.Helper()
	return exec.Command(build(t, "test/clients/subject"), steps...)
}

// process is a running program that prints a line whenever it is ready.
type process struct {
	*exec.Cmd
	t      *testing.T
	input  io.Writer
	output *bufio.Reader
}

func startSubject(t *testing.T, steps ...string) *process {
	t.Helper()
	return start(t, subjectCommand(t, steps...))
}

func start(t *testing.T, command *exec.Cmd) *process {
	t.Helper()
	input, err := command.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	output, err := command.StdoutPipe()
	if err != nil {
		t.Fatal(err)
	}
	command.Stderr = os.Stderr
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
	})
	p := &process{command, t, input, bufio.NewReader(output)}
	p.readLine()
	return p
}

func (p *process) readLine() string {
	p.t.Helper()
	line, err := p.output.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%v did not get ready: %v", p.Args, err)
	}
	return strings.TrimSpace(line)
}

func (p *process) take(steps ...string) {
	p.t.Helper()
	for _, step := range steps {
		fmt.Fprintln(p.input, step)
		p.readLine()
	}
}

func (p *process) pid() int { return p.Process.Pid }

// recorder stands in for the real one.
type recorder struct {
	sourcetest.Driver
	*sourcetest.Host
	generation atomic.Uint64
}

func newRecorder(t *testing.T) *recorder {
	t.Helper()
	r := &recorder{Host: sourcetest.NewHost()}
	r.Source = client.New(r.Host)
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *recorder) Minimize(ctx context.Context, subject source.Subject, request source.Request) []model.Problem {
	return r.Instance(subject.Proc).(source.Minimizer).Minimize(ctx, subject, request)
}

func (r *recorder) eventsOf(pid int, kind string) []model.Event {
	return slices.DeleteFunc(r.Events(pid), func(e model.Event) bool { return e.Kind != kind })
}

func (r *recorder) namesOf(pid int, kind string) (names []string) {
	for _, event := range r.eventsOf(pid, kind) {
		names = append(names, event.Name)
	}
	return names
}

func (r *recorder) subject(pid int) source.Subject {
	return source.Subject{Proc: model.ProcessInfo{Image: model.Image{PID: pid}}, Activity: r.generation.Add(1)}
}

func (r *recorder) ask(pid int, deadline time.Duration, request source.Request) source.Result {
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	return r.Collect(ctx, r.subject(pid), request)
}

// dump fails the test unless the answer is whole.
func (r *recorder) dump(t *testing.T, pid int, detail model.Detail) source.Result {
	t.Helper()
	answer := r.ask(pid, timeout, source.Request{Detail: detail})
	if len(answer.Problems) > 0 || len(answer.Nodes) == 0 {
		t.Fatalf("pid %d gave %d nodes and the problems %v", pid, len(answer.Nodes), answer.Problems)
	}
	return answer
}

func find(answer source.Result, path string) *model.Node {
	if at := slices.IndexFunc(answer.Nodes, func(n model.Node) bool { return n.Path == path }); at >= 0 {
		return &answer.Nodes[at]
	}
	return nil
}

func sizeOf(t *testing.T, answer source.Result, path string) int64 {
	t.Helper()
	node := find(answer, path)
	if node == nil {
		t.Fatalf("there is no node %s; the problems are %v", path, answer.Problems)
	}
	return node.Size.OrZero()
}

func mentions(problems []model.Problem, text string) bool {
	return slices.ContainsFunc(problems, func(p model.Problem) bool { return strings.Contains(p.Text, text) })
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
