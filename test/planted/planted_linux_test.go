package planted

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const secret = "only root may read or change this"

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func tool(t *testing.T, name string, args ...string) {
	t.Helper()
	harness.Run(t, exec.Command(testenv.Program(t, name), args...))
}

// capped runs memcensus so that a hang, or a read without bound, ends it.
func capped(t *testing.T, args ...string) harness.Result {
	t.Helper()
	caps := []string{"--signal=KILL", "60", testenv.Program(t, "prlimit"), "--data=1000000000", harness.Binary(t)}
	command := exec.Command(testenv.Program(t, "timeout"), slices.Concat(caps, args)...)
	command.Env = append(os.Environ(), "SUDO_UID=")
	return harness.Try(t, command)
}

// traps returns ways for the other user to take a name. The secret must outlast them.
func traps(t *testing.T) map[string]func(path string) error {
	testenv.Root(t)
	rootsFile, rootsFIFO := filepath.Join(t.TempDir(), "secret"), filepath.Join(t.TempDir(), "fifo")
	must(t, os.WriteFile(rootsFile, []byte(secret), 0o600), syscall.Mkfifo(rootsFIFO, 0o600))
	t.Cleanup(func() {
		if text, err := os.ReadFile(rootsFile); string(text) != secret {
			t.Errorf("root's file now holds %.80q (%v)", text, err)
		}
	})
	give := func(path string, err error) error {
		return errors.Join(err, os.Lchown(path, harness.Nobody, harness.Nobody))
	}
	return map[string]func(string) error{
		"link to a file": func(path string) error { return give(path, os.Symlink(rootsFile, path)) },
		"link to a FIFO": func(path string) error { return give(path, os.Symlink(rootsFIFO, path)) },
		"FIFO":           func(path string) error { return give(path, syscall.Mkfifo(path, 0o666)) },
		"holes": func(path string) error {
			file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o644)
			return give(path, errors.Join(err, file.Truncate(1<<40), file.Close()))
		},
	}
}

func TestOutputDoesNotGoIntoATrap(t *testing.T) {
	recording := testenv.Repo("internal", "format", "aboutmemory", "testdata", "minimal.json")
	for name, plant := range traps(t) {
		for flag, args := range map[string][]string{
			"-o":         {"export", recording, "--to", "html"},
			"--junit":    {"check", recording, "--max-peak", "1T"},
			"--markdown": {"check", recording, "--max-peak", "1T"},
		} {
			t.Run(flag+" "+name, func(t *testing.T) {
				path := filepath.Join(harness.Dir(t), "output")
				must(t, plant(path))
				if result := capped(t, append(args, flag, path)...); result.Code() != 1 || !strings.Contains(result.Stderr, path) {
					t.Errorf("status %d: %.500s", result.Code(), result.Stderr)
				}
			})
		}
	}
}

func TestTheTokenOfServeIsNotTakenFromATrap(t *testing.T) {
	for name, plant := range traps(t) {
		if name == "holes" {
			continue // a plain file, of which the start is read
		}
		dir := harness.Dir(t)
		must(t, plant(filepath.Join(dir, "token")))
		result := capped(t, "serve", "--dir", dir, "--listen", "127.0.0.1:0", harness.Start(t, exec.Command("cat")).PID())
		harness.Says(t, result.Stderr, "another user can change the folder")
		harness.Says(t, result.Stderr, "dir="+dir)
		harness.Says(t, result.Stderr, "a link or a pipe that another user made")
	}
}

func TestATrapInPlaceOfADebugFileCostsOnlyItsLines(t *testing.T) {
	for name, plant := range traps(t) {
		t.Run(name, func(t *testing.T) {
			dir := harness.Dir(t)
			// Without a build id, a debug file is known by the checksum of all its bytes.
			program := testenv.CompileC(t, dir, "testdata/subject.c", "-g", "-Wl,--build-id=none")
			debug := program + ".debug"
			tool(t, "objcopy", "--only-keep-debug", program, debug)
			tool(t, "objcopy", "--strip-debug", "--add-gnu-debuglink="+debug, program)
			if name != "holes" { // which follow a sound ELF file
				must(t, os.Remove(debug))
			}
			must(t, plant(debug))

			file := filepath.Join(t.TempDir(), "heap.census")
			result := capped(t, "run", "--heap", "--heap-interval", "0", "-o", file, "--",
				testenv.Program(t, "setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", program)
			if result.Code() != 0 {
				t.Fatalf("status %d: %.500s", result.Code(), result.Stderr)
			}
			frames, _ := harness.Table(t, file, "stacks", "--at", "last").Where("live_bytes", harness.MiB).One(t)["frames"].([]any)
			if !slices.Contains(frames, any("main")) {
				t.Errorf("the stack is %v", frames)
			}
		})
	}
}

func TestAVastCommandLineIsReadInPart(t *testing.T) {
	subject := harness.Start(t, harness.Unprivileged(exec.Command(testenv.CompileC(t, harness.Dir(t), "testdata/subject.c"), "vast")))
	if subject.Line() != "ready" {
		testenv.Unavailable(t, "needs PR_SET_MM_MAP, and leave to reserve 64 GiB")
	}
	for _, name := range []string{"cmdline", "environ"} {
		if length := len(procfs.Text(subject.Process.Pid, name)); length != procfs.MaxTextBytes {
			t.Errorf("read %d bytes of %s", length, name)
		}
	}
	file := filepath.Join(t.TempDir(), "vast.census")
	if result := capped(t, "record", "--heap", "--duration", "1s", "-o", file, subject.PID()); result.Code() != 0 {
		t.Fatalf("status %d: %.500s", result.Code(), result.Stderr)
	}
	if harness.Table(t, file, "processes").One(t).Int("footprint") == 0 {
		t.Error("it was not measured")
	}
}
