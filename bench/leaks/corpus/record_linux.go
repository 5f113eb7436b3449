package corpus

import (
	"bytes"
	"cmp"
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

// Recorder makes recordings, several at once if need be.
type Recorder struct {
	Memcensus string
	// Dir takes what is built. An ordinary user must be able to enter it.
	Dir string
	// Length is how long a case runs that does not say.
	Length time.Duration
	// Plain leaves out --no-leaks, so that nothing enters the program.
	Plain bool

	builds sync.Map
}

// job is a command to record, and what keeps it busy.
type job struct {
	words []string
	// load runs for the length of the recording. It has the command's standard input.
	load func(input io.Writer) error
	// isServer marks a command that goes on until it is told to end.
	isServer bool
}

// Build compiles the program of a case ahead of Record, so that compilers do not starve the others.
func (r *Recorder) Build(c Case) (err error) {
	if debian[c.Program] == nil {
		_, err = r.prepare(c.Program, strings.Fields(c.Words), r.Dir, r.Length)
	}
	return err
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
	j, err := r.prepare(c.Program, words, dir, cmp.Or(time.Duration(c.Seconds)*time.Second, r.Length))
	if err != nil {
		return fmt.Errorf("%s: %w", c.Name, err)
	}
	recording := filepath.Join(dir, "recording.census")
	args := []string{"run", "--quiet", "-o", recording}
	if !r.Plain {
		args = append(args, "--no-leaks")
	}
	if slices.Contains(words, "heap") {
		args = append(args, "--heap")
	}
	command := exec.Command(r.Memcensus, slices.Concat(args, []string{"--"}, j.words)...)
	command.Dir, command.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LC_ALL=C"}
	var complaints bytes.Buffer
	command.Stderr = &complaints
	// The verdict is the exit status, and Score asks for it again.
	if err := j.run(harness.Unprivileged(command)); err != nil && !isVerdict(err, complaints.String()) {
		return fmt.Errorf("%s: %w\n%s", c.Name, err, complaints.Bytes())
	}
	content, err := os.ReadFile(recording)
	if err != nil {
		return err
	}
	return os.WriteFile(file, content, 0o600)
}

func isVerdict(err error, output string) bool {
	exit, isExit := errors.AsType[*exec.ExitError](err)
	return isExit && (exit.ExitCode() == 3 || exit.ExitCode() == 125) && strings.Contains(output, "no leaks")
}

func (j job) run(command *exec.Cmd) error {
	input, err := command.StdinPipe()
	if err == nil {
		err = command.Start()
	}
	if err != nil {
		return err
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

func (r *Recorder) prepare(program string, words []string, dir string, length time.Duration) (job, error) {
	if prepare := debian[program]; prepare != nil {
		return prepare(setting{dir, length, words})
	}
	var flags []string
	args := []string{fmt.Sprint(length.Seconds())}
	for _, word := range words {
		if strings.HasPrefix(word, "-") {
			flags = append(flags, word)
		} else {
			args = append(args, word)
		}
	}
	source := testenv.Repo("bench", "leaks", "corpus", "testdata", program)
	name := filepath.Base(program)
	built := filepath.Join(r.Dir, strings.ReplaceAll(program, "/", "-"))
	build, run := []string{"cp", "-r", filepath.Dir(source), built}, []string{built}
	switch filepath.Ext(program) {
	case ".c":
		build = []string{"gcc", "-O2", "-g", "-pthread", "-o", built, source, "-lm"}
	case ".go":
		build = []string{"go", "build", "-o", built, source}
		if filepath.Dir(program) == heldOutDir {
			build = append(build, filepath.Join(filepath.Dir(source), "pace.go"))
		}
	case ".java":
		build, run = []string{"javac", "-Werror", "-sourcepath", filepath.Dir(source), "-d", built, source}, slices.Concat([]string{"java"}, flags, []string{"-cp", built, strings.TrimSuffix(name, ".java")})
	case ".py":
		run = []string{python, "-B", filepath.Join(built, name)}
	case ".js", ".mjs":
		run = []string{"node", filepath.Join(built, name)}
	default:
		return job{}, errors.New("no program is named " + program)
	}
	// The reported services take their mode first.
	if strings.HasPrefix(program, "reported/") {
		args = slices.DeleteFunc(args, func(word string) bool { return word == "heap" }) // which is for the recorder
		args = append(args[1:], args[0])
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
