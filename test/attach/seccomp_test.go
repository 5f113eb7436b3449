//go:build linux && (amd64 || arm64)

package attach

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// confine puts a command under a filter that kills for one system call.
func confine(t *testing.T, syscall int, command *exec.Cmd) *exec.Cmd {
	t.Helper()
	command.Path = build(t, "confine.c")
	command.Args = append([]string{command.Path, strconv.Itoa(syscall)}, command.Args...)
	return command
}

func TestDeadlySeccompFilterIsRefused(t *testing.T) {
	t.Parallel()
	needReadableFilters(t)
	obedient := build(t, "obedient.c")
	for _, filter := range []string{
		fmt.Sprint("forbid ", unix.SYS_MPROTECT), fmt.Sprint("fail ", unix.SYS_MUNMAP), "forbid mprotect in one thread",
	} {
		t.Run(filter, func(t *testing.T) {
			target := start(t, exec.Command(obedient))
			order(t, target, filter)
			checkRefusal(t, target, asIs, "seccomp filter", "could kill it for calling m", "allow that call")
			order(t, target, "fork")
		})
	}
}

// Both have one filter, as two hardened services do, but the target's is deadly.
func TestFilteredRecorderInfersNothingFromItsOwnFilter(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	order(t, target, fmt.Sprint("forbid ", unix.SYS_MPROTECT))
	checkRefusal(t, target, func(command *exec.Cmd) *exec.Cmd { return confine(t, unix.SYS_REBOOT, command) },
		"seccomp filter", "has a filter itself", "MEMCENSUS_IGNORE_SECCOMP=1")
	order(t, target, "fork")
}

// The kernel resumes a sleep with a call that the program never makes by itself.
func TestReadingAFilterDoesNotTripIt(t *testing.T) {
	t.Parallel()
	needReadableFilters(t)
	target := start(t, exec.Command(build(t, "obedient.c")))
	order(t, target, fmt.Sprint("forbid ", unix.SYS_RESTART_SYSCALL), fmt.Sprint("forbid ", unix.SYS_MPROTECT))
	target.Say("sleep")
	checkRefusal(t, target, asIs, "seccomp filter")
	if said := target.Line(); said != "done" {
		t.Errorf("it said %q", said)
	}
}

func needReadableFilters(t *testing.T) {
	t.Helper()
	testenv.Root(t)
	if status, _ := os.ReadFile("/proc/self/status"); !strings.Contains(string(status), "Seccomp:\t0") {
		testenv.Unavailable(t, "needs to run without a seccomp filter")
	}
}

// runtimes holds commands that answer each line of input. Their own ways in both begin with listen.
func runtimes(t *testing.T) map[string][]string {
	t.Helper()
	const script = `const say = () => console.log("ready"); say(); process.stdin.on("data", say)`
	classes := harness.Dir(t)
	harness.Run(t, exec.Command(testenv.Program(t, "javac"), "-d", classes, "testdata/Echo.java"))
	return map[string][]string{
		"node": {"env", "-i", testenv.Program(t, "node"), "-e", script},
		"java": {"env", "-i", testenv.Program(t, "java"), "-cp", classes, "Echo"},
	}
}

func TestHeapDumpDoesNotTripAFilter(t *testing.T) {
	t.Parallel()
	needReadableFilters(t)
	for name, words := range runtimes(t) {
		for syscall, isSafe := range map[int]bool{unix.SYS_LISTEN: false, unix.SYS_REBOOT: true} {
			t.Run(fmt.Sprint(name, " ", isSafe), func(t *testing.T) {
				target := start(t, confine(t, syscall, exec.Command(words[0], words[1:]...)))
				command := harness.Command(t, "heap", target.PID())
				command.Dir = harness.Dir(t) // it keeps the dump there
				result := harness.Try(t, command)
				if isRefused := strings.Contains(result.Stderr, "could kill it for calling listen"); isRefused == isSafe || isSafe != (result.Code() == 0) {
					t.Errorf("status %d: %s", result.Code(), result.Stderr)
				}
				target.Say("")
				harness.Says(t, target.Line(), "ready")
			})
		}
	}
}

// As in a container, the filter cannot be read, but the program is known to have that of memcensus.
func TestFilterThatRunPassesOnIsTriedOut(t *testing.T) {
	t.Parallel()
	chown := map[string]int{"amd64": 92, "arm64": unix.SYS_FCHOWNAT}[runtime.GOARCH]
	for name, words := range runtimes(t) {
		for _, syscall := range []int{chown, unix.SYS_REBOOT} {
			isSafe := syscall != chown || name != "java"
			t.Run(fmt.Sprint(name, " ", syscall), func(t *testing.T) {
				file := filepath.Join(harness.Dir(t), "run.census")
				run := start(t, confine(t, syscall, harness.Command(t, append([]string{"run", "-o", file, "--"}, words...)...)))
				result := harness.Try(t, harness.Command(t, "ctl", "--recorder", run.PID(), "gc"))
				said := result.Stdout + result.Stderr
				if isRefused := strings.Contains(said, "shares with memcensus"); isRefused == isSafe || isSafe != (result.Code() == 0) {
					t.Errorf("status %d: %s", result.Code(), said)
				}
				if end := run.Finish(); end.Code() != 0 {
					t.Errorf("status %d: %s", end.Code(), end.Stderr)
				}
			})
		}
	}
}
