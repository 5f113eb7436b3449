//go:build linux

package programs

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// ErrMissing says that a program is not installed.
var ErrMissing = exec.ErrNotFound

// output runs a command to its end.
func output(dir string, args ...string) (string, error) {
	command := exec.Command(args[0], args[1:]...)
	var errorText bytes.Buffer
	command.Dir, command.Stderr = dir, &errorText
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s%s", strings.Join(args, " "), err, text, &errorText)
	}
	return string(text), nil
}

// process is a command that runs.
type process struct {
	*exec.Cmd
	input     io.WriteCloser
	lines     *bufio.Scanner
	errorText bytes.Buffer
}

func start(dir string, args []string) (*process, error) {
	p := &process{Cmd: exec.Command(args[0], args[1:]...)}
	p.Dir, p.Stderr = dir, &p.errorText
	input, inputErr := p.StdinPipe()
	lines, outputErr := p.StdoutPipe()
	p.input, p.lines = input, bufio.NewScanner(lines)
	return p, errors.Join(inputErr, outputErr, p.Start())
}

func (p *process) awaitReady() error {
	for p.lines.Scan() {
		if p.lines.Text() == "ready" {
			return nil
		}
	}
	err := p.Wait()
	return fmt.Errorf("%s ended early: %w\n%s", p.Args[0], err, &p.errorText)
}

// Close ends a process that follows its standard input.
func (p *process) Close() error {
	_ = p.input.Close()
	for p.lines.Scan() {
	}
	if err := p.Wait(); err != nil {
		return fmt.Errorf("%s: %w\n%s", p.Args[0], err, &p.errorText)
	}
	return nil
}

// terminate ends a server.
func (p *process) terminate() error {
	_ = p.Process.Signal(syscall.SIGTERM)
	return p.Close()
}

// eventually waits for a server that is starting.
func eventually(try func() error) (err error) {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if err = try(); err == nil || time.Now().After(deadline) {
			return err
		}
	}
}

// converse sends a server some requests, and expects the start of its first reply.
func converse(dir, reply string, send func(*bufio.Writer)) (io.Closer, error) {
	var connection net.Conn
	err := eventually(func() (err error) {
		connection, err = net.Dial("unix", filepath.Join(dir, "socket"))
		return err
	})
	if err != nil {
		return nil, err
	}
	requests := bufio.NewWriter(connection)
	send(requests)
	if err := requests.Flush(); err != nil {
		return connection, err
	}
	line, err := bufio.NewReader(connection).ReadString('\n')
	if err == nil && !strings.HasPrefix(line, reply) {
		err = fmt.Errorf("the server says %q", line)
	}
	return connection, err
}
