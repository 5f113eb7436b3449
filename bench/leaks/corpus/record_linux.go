package corpus

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// Dumps is about how many periodic dumps a recording has.
const Dumps = 125

// Recorder makes recordings, several at once if need be.
type Recorder struct {
	Memcensus string
	// Dir takes what is built. An ordinary user must be able to enter it.
	Dir    string
	Length time.Duration

	builds sync.Map
}

// job is a command to record, and what keeps it busy.
type job struct {
	words []string
	// load runs for the length of the recording. It has the command's standard input.
	load func(input io.Writer) error
	// isServer marks a command that goes on until it is told to end.
	isServer bool
	// beside takes the place of load for a service, and has the recorder's pid.
	beside func(pid int)
}

// Record runs a case, as an ordinary user, and writes its recording to file.
func (r *Recorder) Record(c Case, file string) error {
	dir, err := os.MkdirTemp("", "mc")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // temporary
	if err := os.Chmod(dir, 0o777); err != nil {
		return err
	}
	words := strings.Fields(c.Words)
	j, err := r.prepare(c.Program, words, dir)
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	recording := filepath.Join(dir, "recording.census")
	args := []string{"run", "--quiet", "--interval", (r.Length / Dumps).String(), "-o", recording}
	if slices.Contains(words, "heap") {
		args = append(args, "--heap")
	}
	command := exec.Command(r.Memcensus, slices.Concat(args, []string{"--"}, j.words)...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C"}
	if slices.Contains(words, "collect") {
		j.beside = func(pid int) { r.collect(pid, command.Env) }
	}
	var complaints bytes.Buffer
	command.Stderr = &complaints
	if err := j.run(harness.Unprivileged(command)); err != nil {
		return fmt.Errorf("%s: %w\n%s", c.Name, err, complaints.Bytes())
	}
	content, err := os.ReadFile(recording)
	if err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o600)
}

// collect asks for a full collection at each eighth of the recording. A request that
// fails is in the recording, and leaves the findings with less to go on.
func (r *Recorder) collect(recorder int, environment []string) {
	const parts = 8
	start := time.Now()
	for n := time.Duration(1); n < parts; n++ {
		time.Sleep(time.Until(start.Add(n * r.Length / parts)))
		command := exec.Command(r.Memcensus, "ctl", "gc", "--recorder", fmt.Sprint(recorder))
		command.Env = environment
		_ = harness.Unprivileged(command).Run()
	}
}

func (j job) run(command *exec.Cmd) error {
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
	}
	if j.beside != nil {
		j.beside(command.Process.Pid)
	}
	if j.load != nil {
		err = j.load(input)
	}
	_ = input.Close()
	if j.isServer {
		_ = command.Process.Signal(syscall.SIGTERM)
		_ = command.Wait()
		return err
	}
	return errors.Join(err, command.Wait())
}

func (r *Recorder) prepare(program string, words []string, dir string) (job, error) {
	if prepare := debian[program]; prepare != nil {
		return prepare(setting{dir, r.Length, words})
	}
	var flags []string
	args := []string{fmt.Sprint(r.Length.Seconds())}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			flags = append(flags, word)
		} else {
			args = append(args, word)
		}
	}
	source := func(name string) string { return testenv.Repo("bench", "leaks", "corpus", "testdata", name) }
	built := filepath.Join(r.Dir, "service-"+program)
	var build, run []string
	switch program {
	case "c":
		build, run = []string{"gcc", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-o", built, source("service.c")}, []string{built}
	case "go":
		build, run = []string{"go", "build", "-o", built, source("service/main.go")}, []string{built}
	case "java":
		build, run = []string{"javac", "-Werror", "-d", built, source("Service.java")}, slices.Concat([]string{"java"}, flags, []string{"-cp", built, "Service"})
	case "python":
		build, run = []string{"cp", source("service.py"), built}, []string{python, built}
	case "node":
		build, run = []string{"cp", source("service.mjs"), built + ".mjs"}, []string{"node", built + ".mjs"}
	default:
		return job{}, errors.New("no program is named " + program)
	}
	once, _ := r.builds.LoadOrStore(program, sync.OnceValue(func() error { return runQuietly(exec.Command(build[0], build[1:]...)) }))
	return job{words: append(run, args...)}, once.(func() error)()
}

func runQuietly(command *exec.Cmd) error {
	if output, err := command.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", command, err, output)
	}
	return nil
}
