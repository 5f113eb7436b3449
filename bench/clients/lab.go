//go:build linux

package main

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/client"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
)

// lab builds and runs the programs that are measured.
type lab struct {
	directory string
	started   time.Time
	source    sourcetest.Driver
	running   []*exec.Cmd
}

func newLab() (*lab, error) {
	directory, err := os.MkdirTemp("", "bench-clients")
	if err != nil {
		return nil, err
	}
	l := &lab{directory: directory, started: time.Now()}
	l.source.Source = client.New(sourcetest.NewHost())
	return l, nil
}

func (l *lab) close() {
	l.source.Close()
	l.stopAll()
	os.RemoveAll(l.directory)
}

// build compiles a directory of the repository and returns the program's path.
func (l *lab) build(directory, tags string) (string, error) {
	path := filepath.Join(l.directory, filepath.Base(directory)+tags)
	command := exec.Command("go", "build", "-C", testenv.Repo(directory), "-tags", tags, "-o", path)
	command.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := command.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", directory, err, output)
	}
	return path, nil
}

// start returns the pid of a program once that has printed a line.
func (l *lab) start(program string, args ...string) (int, error) {
	command := exec.Command(program, args...)
	command.Stderr = os.Stderr
	if _, err := command.StdinPipe(); err != nil { // it runs while this is open
		return 0, err
	}
	output, err := command.StdoutPipe()
	if err != nil {
		return 0, err
	}
	if err := command.Start(); err != nil {
		return 0, err
	}
	l.running = append(l.running, command)
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		return 0, fmt.Errorf("%s did not get ready: %w", program, err)
	}
	return command.Process.Pid, nil
}

func (l *lab) stopAll() {
	for _, command := range l.running {
		_ = command.Process.Kill()
		_ = command.Wait()
	}
	l.running = nil
}

// collect asks one process as a dump would, and returns how many nodes it gave.
func (l *lab) collect(pid int, detail model.Detail) (int, error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	subject := source.Subject{Proc: model.ProcessInfo{Image: model.Image{PID: pid}}, Activity: uint64(time.Since(l.started))}
	answer := l.source.Collect(ctx, subject, source.Request{Detail: detail})
	if len(answer.Problems) > 0 {
		return 0, fmt.Errorf("pid %d: %s", pid, answer.Problems[0].Text)
	}
	return len(answer.Nodes), nil
}
