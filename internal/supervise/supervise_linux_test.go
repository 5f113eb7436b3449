package supervise

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"
)

// Start takes over its whole process, so the test binary runs again: as the supervisor, and as the command.
func TestMain(m *testing.M) {
	switch os.Args[0] {
	case "supervisor":
		os.Exit(supervisor(os.Args[1]))
	case "command":
		os.Exit(command(os.Args[1]))
	}
	os.Exit(m.Run())
}

func supervisor(script string) int {
	self, _ := os.Executable()
	process, err := Start(Command{Path: self, Args: []string{"command", script}, Env: []string{"GREETING=hello"}},
		printer{})
	if err != nil {
		panic(err)
	}
	outcome := process.Wait()
	outcome.Reraise()
	return outcome.Code()
}

func command(script string) int {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGUSR1)
	fmt.Println(os.Getenv("GREETING"))
	if script == "exit" {
		return 7
	}
	select {
	case <-signals:
		return 9
	case <-time.After(time.Minute):
		return 1
	}
}

// printer is an Observer that writes to standard error.
type printer struct{}

func (printer) Started(_ int, root bool) { fmt.Fprintln(os.Stderr, "started", root) }
func (printer) Ended(_ int, status syscall.WaitStatus) {
	fmt.Fprintln(os.Stderr, "ended", status.ExitStatus())
}
func (printer) Exiting(int)      {}
func (printer) Ignore(int)       {}
func (printer) AnyRunning() bool { return false }

func TestTheSupervisorStandsInForItsCommand(t *testing.T) {
	for _, c := range []struct {
		script         string
		signal         syscall.Signal
		status, events string
	}{
		{"exit", 0, "exit status 7", "started true\nended 7\n"},
		{"wait", syscall.SIGUSR1, "exit status 9", "started true\nended 9\n"},
		{"wait", syscall.SIGTERM, "signal: terminated", "started true\nended -1\n"},
	} {
		self, _ := os.Executable()
		var events strings.Builder
		run := &exec.Cmd{Path: self, Args: []string{"supervisor", c.script}, Stderr: &events}
		output, _ := run.StdoutPipe()
		if err := run.Start(); err != nil {
			t.Fatal(err)
		}
		var greeting string
		_, _ = fmt.Fscanln(output, &greeting)
		_ = run.Process.Signal(c.signal)
		_ = run.Wait()
		if greeting != "hello" || run.ProcessState.String() != c.status || events.String() != c.events {
			t.Errorf("%+v: it printed %q, ended with %v, and observed %q", c, greeting, run.ProcessState,
				events.String())
		}
	}
}

func TestResolveFailsWithTheCodesOfAShell(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("PATH", dir)
	_, _ = os.WriteFile(dir+"/program", nil, 0o700), os.WriteFile(dir+"/text", nil, 0o600)
	if path, err := Resolve("program"); path != dir+"/program" {
		t.Errorf("got %q, %v", path, err)
	}
	for name, want := range map[string]StartError{
		"absent":        {127, "check its spelling"},
		"program -x":    {127, "separate arguments"},
		dir + "/absent": {127, "no such file"},
		"text":          {126, "chmod +x"},
		dir:             {126, "it is a directory"},
	} {
		_, err := Resolve(name)
		if got, ok := errors.AsType[*StartError](err); !ok || got.Code != want.Code ||
			!strings.Contains(got.Message, want.Message) {
			t.Errorf("%s gives %#v, want %v", name, err, want)
		}
	}
}
