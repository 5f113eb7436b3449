package awkward

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// program is one row of the table. Its output must not vary from run to run.
type program struct {
	name string
	// command builds what the program needs in dir, where it runs, and returns its words.
	command func(t *testing.T, dir string) []string
	// parent, if set, returns the words of a command that starts the program, or memcensus in its place.
	parent func(t *testing.T, dir string) []string
	// env is added to the environment.
	env []string
	// unprivileged runs it as an ordinary user.
	unprivileged bool
	// code is its exit status when it runs alone, or -1 for a signal.
	code int
	// prints, if set, is a phrase of its own output, which shows that it did the awkward thing.
	prints string
	// says, if set, is a phrase that the answer of `run --heap` must have.
	says string
	// check, if set, examines the recording of `run --heap`.
	check func(t *testing.T, recording string)
	// traced runs it under `run --every-process` as well.
	traced bool
}

// programs is the table. Each file of this package holds the rows of one kind.
func programs() []program {
	return slices.Concat(
		inheritingPrograms,
		restrictedPrograms,
		foreignPrograms,
		nodePrograms,
		javaPrograms(),
	)
}

func TestAProgramThatWorksAloneWorksUnderRun(t *testing.T) {
	for _, p := range programs() {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			p.compare(t)
		})
	}
}

func (p program) compare(t *testing.T) {
	dir := harness.Dir(t)
	var parent []string
	if p.parent != nil {
		parent = p.parent(t, dir)
	}
	command := p.command(t, dir)
	alone := p.try(t, dir, slices.Concat(parent, command))
	if alone.Code() != p.code || !strings.Contains(alone.Stdout+alone.Stderr, p.prints) {
		t.Fatalf("alone it gave %+v, want status %d and %q", alone, p.code, p.prints)
	}

	ways := [][]string{{"run"}, {"run", "--heap"}}
	if p.traced {
		ways = append(ways, []string{"run", "--every-process"})
	}
	for _, way := range ways {
		recording := filepath.Join(harness.Dir(t), "run.census")
		run := slices.Concat([]string{harness.Binary(t)}, way, []string{"-q", "-o", recording, "--"})
		if under := p.try(t, dir, slices.Concat(parent, run, command)); under != alone {
			t.Errorf("%s:\nalone %+v\nunder %+v", strings.Join(way, " "), alone, under)
		}
		if !slices.Contains(way, "--heap") {
			continue
		}
		if p.says != "" {
			answer := harness.Memcensus(t, "report", recording).Stdout
			harness.Says(t, answer, p.says)
			if strings.Contains(strings.Join(strings.Fields(answer), " "), "--heap shows") {
				t.Errorf("the answer advises the flag that was given:\n%s", answer)
			}
		}
		if p.check != nil {
			p.check(t, recording)
		}
	}
}

func (p program) try(t *testing.T, dir string, words []string) harness.Result {
	const coreDumped = 0x80
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Env = dir, append(os.Environ(), p.env...)
	if p.unprivileged {
		harness.Unprivileged(command)
	}
	result := harness.Try(t, command)
	result.Status &^= coreDumped
	return result
}

// words is a command that needs no preparation. Its first word must be installed.
func words(name string, args ...string) func(*testing.T, string) []string {
	return func(t *testing.T, _ string) []string { return append([]string{testenv.Program(t, name)}, args...) }
}

// shell is a script for sh. As a parent it finds what to start in "$@".
func shell(script string) func(*testing.T, string) []string { return words("sh", "-c", script, "sh") }

// compiled is a C program in testdata, built with the compiler's flags and given args.
func compiled(source string, flags []string, args ...string) func(*testing.T, string) []string {
	return func(t *testing.T, dir string) []string {
		path := testenv.CompileC(t, dir, testenv.Repo("test", "awkward", "testdata", source), flags...)
		return append([]string{path}, args...)
	}
}
