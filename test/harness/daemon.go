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

// DaemonToken is that of every Daemon.
const DaemonToken = "token-for-tests"

// Daemon is a running `memcensus serve`.
type Daemon struct {
	*Program
	URL, Dir string
}

// DaemonCommand returns `memcensus serve` on a free port of the loopback.
func DaemonCommand(t testing.TB, dir string, args ...string) *exec.Cmd {
	t.Helper()
	command := Command(t, append([]string{"serve", "--listen", "127.0.0.1:0", "--dir", dir}, args...)...)
	command.Env = append(os.Environ(), "MEMCENSUS_TOKEN="+DaemonToken)
	return command
}

// StartDaemon starts a daemon with a new folder. args must name targets.
func StartDaemon(t testing.TB, args ...string) *Daemon {
	t.Helper()
	dir := filepath.Join(Dir(t), "state")
	program := Start(t, DaemonCommand(t, dir, args...))
	return &Daemon{program, program.Line(), dir}
}

// Get returns the status and the body of a page.
func (d *Daemon) Get(path string) (int, string) {
	d.t.Helper()
	return d.request(http.MethodGet, path, "")
}

// Call makes one of the control calls, which must succeed.
func (d *Daemon) Call(name, request string, response any) {
	d.t.Helper()
	status, body := d.request(http.MethodPost, "/memcensus.control.v1.ControlService/"+name, request)
	if status != http.StatusOK {
		d.t.Fatalf("%s %s gave %d: %s", name, request, status, body)
	}
	Decode(d.t, body, response)
}

func (d *Daemon) request(method, path, body string) (int, string) {
	d.t.Helper()
	request, err := http.NewRequestWithContext(d.t.Context(), method, d.URL+path, strings.NewReader(body))
	if err != nil {
		d.t.Fatal(err)
	}
	request.Header.Set("Authorization", "Bearer "+DaemonToken)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		d.t.Fatalf("%v\n%s", err, d.Errors())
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
