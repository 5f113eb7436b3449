//go:build linux

// Command jvm measures what tracking costs a Java service, beside Flight Recorder, and
// whether reading a JVM from outside ever pauses it.
//
//	go run ./bench/jvm [-jdk HOME] [-sets N] [-rounds N]
package main

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// lab is a folder with memcensus and the compiled workloads.
type lab struct{ dir, memcensus, jdk string }

func main() {
	jdk := flag.String("jdk", "", "the JDK's home (default: the one on the PATH)")
	sets := flag.Int("sets", 1, "how often the JVMs are started afresh")
	rounds := flag.Int("rounds", 20, "rounds of work for each")
	flag.Parse()
	if err := run(*jdk, max(*sets, 1), max(*rounds, 1)); err != nil {
		fmt.Fprintln(os.Stderr, "jvm:", err)
		os.Exit(1)
	}
}

func run(jdk string, sets, rounds int) (err error) {
	l := lab{jdk: jdk}
	l.dir, err = os.MkdirTemp("", "memcensus-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	l.memcensus, err = harness.Build(l.dir)
	if err != nil {
		return err
	}
	sources, _ := filepath.Glob(testenv.Repo("bench", "jvm", "testdata", "*.java"))
	if err := l.execute(append([]string{l.tool("javac"), "-d", "."}, sources...)...); err != nil {
		return err
	}
	return errors.Join(l.compareCosts(sets, rounds), l.countPauses())
}

func (l lab) tool(name string) string {
	if l.jdk == "" {
		return name
	}
	return filepath.Join(l.jdk, "bin", name)
}

func (l lab) command(words []string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.Dir = l.dir
	return command
}

func (l lab) execute(words ...string) error {
	if output, err := l.command(words).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", words[0], err, output)
	}
	return nil
}

// program is a workload that runs until its input ends.
type program struct {
	*exec.Cmd
	input io.WriteCloser
	lines *bufio.Scanner
	// task is its first line: the place in /proc of the JVM, or of a thread.
	task string
}

func (l lab) start(words ...string) (*program, error) {
	p := &program{Cmd: l.command(words)}
	input, inputErr := p.StdinPipe()
	output, outputErr := p.StdoutPipe()
	if err := errors.Join(inputErr, outputErr, p.Start()); err != nil {
		return nil, err
	}
	p.input, p.lines = input, bufio.NewScanner(output)
	if !p.lines.Scan() {
		p.stop()
		return nil, fmt.Errorf("%s did not start", words)
	}
	p.task = p.lines.Text()
	return p, nil
}

func (p *program) stop() {
	_ = p.input.Close()
	_ = p.Wait()
}
