package harness

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// AgentToken is that of every Agent.
const AgentToken = "token-for-tests"

// Agent is a running `memcensus serve`.
type Agent struct {
	*Program
	URL, Dir string
}

// AgentCommand returns `memcensus serve` on a free port of the loopback.
func AgentCommand(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	command := Command(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--dir", dir}, args...)...)
	command.Env = append(os.Environ(), "MEMCENSUS_TOKEN="+AgentToken)
	return command
}

// StartAgent starts an agent with a new folder. args must name targets.
func StartAgent(t testing.TB, args ...string) *Agent {
	t.Helper()
	dir := filepath.Join(Dir(t), "state")
	program := Start(t, AgentCommand(t, dir, args...))
	return &Agent{program, program.Line(), dir}
}

// Get returns the status and the body of a page.
func (a *Agent) Get(path string) (int, string) {
	a.t.Helper()
	return a.request(http.MethodGet, path, "")
}

// Call makes one of the control calls, which must succeed.
func (a *Agent) Call(name, request string, response any) {
	a.t.Helper()
	status, body := a.request(http.MethodPost, "/memcensus.control.v1.ControlService/"+name, request)
	if status != http.StatusOK {
		a.t.Fatalf("%s %s gave %d: %s", name, request, status, body)
	}
	Decode(a.t, body, response)
}

func (a *Agent) request(method, path, body string) (int, string) {
	a.t.Helper()
	request, err := http.NewRequestWithContext(a.t.Context(), method, a.URL+path, strings.NewReader(body))
	if err != nil {
		a.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+AgentToken)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		a.t.Fatalf("%v\n%s", err, a.Errors())
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// StartStepper starts test/workloads/stepper.c under a name, holding so many MiB.
func StartStepper(t testing.TB, name, mebibytes string) *Program {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(Workload(t, "stepper.c"), path); err != nil {
		t.Fatal(err)
	}
	program := Start(t, exec.Command(path))
	program.Say("cache " + mebibytes)
	program.Line()
	return program
}
