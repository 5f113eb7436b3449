package harness

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// Program is a running command, in a process group of its own, that the test talks
// to through its standard streams.
type Program struct {
	*exec.Cmd
	t      testing.TB
	input  io.WriteCloser
	output *os.File
	lines  *bufio.Reader
	stderr string // a file, so that a daemon holding it open does not block Wait
	wait   func() syscall.WaitStatus
}

// Start starts a command, and kills its process group when the test ends.
func Start(t testing.TB, command *exec.Cmd) *Program {
	t.Helper()
	p := &Program{Cmd: command, t: t, stderr: filepath.Join(t.TempDir(), "stderr")}
	input, inputErr := command.StdinPipe()
	output, outputEnd, outputErr := os.Pipe()
	stderr, stderrErr := os.Create(p.stderr)
	if command.SysProcAttr == nil {
		command.SysProcAttr = &syscall.SysProcAttr{}
	}
	command.Stdout, command.Stderr, command.SysProcAttr.Setpgid = outputEnd, stderr, true
	if err := errors.Join(inputErr, outputErr, stderrErr, command.Start(), outputEnd.Close(), stderr.Close()); err != nil {
		t.Fatal(err)
	}
	p.input, p.output, p.lines = input, output, bufio.NewReader(output)
	p.wait = sync.OnceValue(func() syscall.WaitStatus {
		timer := time.AfterFunc(timeout, func() { _ = command.Process.Kill() })
		defer timer.Stop()
		_ = command.Wait()
		return command.ProcessState.Sys().(syscall.WaitStatus)
	})
	t.Cleanup(func() {
		_ = syscall.Kill(-command.Process.Pid, syscall.SIGKILL)
		p.wait()
		_ = output.Close()
	})
	return p
}

// PID returns the pid, as an argument for memcensus.
func (p *Program) PID() string { return strconv.Itoa(p.Process.Pid) }

// Line returns the next line of standard output.
func (p *Program) Line() string {
	p.t.Helper()
	_ = p.output.SetReadDeadline(time.Now().Add(timeout))
	line, err := p.lines.ReadString('\n')
	if err != nil {
		p.t.Fatalf("%s gave no line: %v\n%s", p.Cmd, err, p.Errors())
	}
	return strings.TrimSuffix(line, "\n")
}

// Say writes a line to standard input.
func (p *Program) Say(line string) {
	p.t.Helper()
	if _, err := io.WriteString(p.input, line+"\n"); err != nil {
		p.t.Fatal(err)
	}
}

// Errors returns standard error so far.
func (p *Program) Errors() string {
	text, _ := os.ReadFile(p.stderr)
	return string(text)
}

// Wait waits for the end. The result has no Stdout.
func (p *Program) Wait() Result {
	status := p.wait()
	return Result{Stderr: p.Errors(), Status: status}
}

// Finish closes standard input and waits for the end.
func (p *Program) Finish() Result {
	_ = p.input.Close()
	return p.Wait()
}

// WaitForDump waits until a recording that is being written has one more dump,
// begun after this call.
func WaitForDump(t testing.TB, file string) {
	t.Helper()
	count := func() int {
		// The file may not have its header yet.
		return strings.Count(Try(t, Command(t, "report", file, "--table", "dumps", "--format", "json")).Stdout, `"periodic"`)
	}
	// What the recorder holds back reaches the file with its next write.
	for range 2 {
		before := count()
		Eventually(t, "the recording has another dump", func() bool { return count() > before })
	}
}
