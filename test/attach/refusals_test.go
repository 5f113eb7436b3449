//go:build linux && (amd64 || arm64)

package attach

import (
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// checkRefusal expects one line with these phrases, no file, and an unchanged target.
func checkRefusal(t *testing.T, target *harness.Program, prepare func(*exec.Cmd) *exec.Cmd, phrases ...string) {
	t.Helper()
	maps, open := procFile(target, "maps"), descriptors(target)
	command, file := recordCommand(t, target.PID())
	result := harness.Try(t, prepare(command))
	if result.Code() != 1 || strings.Count(result.Stderr, "\n") != 1 {
		t.Errorf("got status %d and %q", result.Code(), result.Stderr)
	}
	for _, phrase := range append(phrases, "cannot attach to", "(pid "+target.PID()+")") {
		harness.Says(t, result.Stderr, phrase)
	}
	if _, err := os.Stat(file); err == nil {
		t.Error("a recording was left behind")
	}
	if after := procFile(target, "maps"); after != maps || descriptors(target) != open {
		t.Errorf("the target has changed from\n%s\nto\n%s", maps, after)
	}
}

func asIs(command *exec.Cmd) *exec.Cmd { return command }

func awaitStatus(t *testing.T, target *harness.Program, text string, present bool) {
	t.Helper()
	harness.Eventually(t, "the target's status has changed", func() bool { return strings.Contains(procFile(target, "status"), text) == present })
}

func TestStoppedProcessIsRefusedAndStaysStopped(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	must(t, target.Process.Signal(syscall.SIGSTOP))
	awaitStatus(t, target, "(stopped)", true)
	checkRefusal(t, target, asIs, "it is stopped", "kill -CONT")
	harness.Says(t, procFile(target, "status"), "(stopped)")
	must(t, target.Process.Signal(syscall.SIGCONT))
	checkProfile(t, target)
}

func TestTracedProcessIsRefused(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	harness.Start(t, exec.Command(testenv.Program(t, "strace"), "-o", os.DevNull, "-p", target.PID()))
	awaitStatus(t, target, "TracerPid:\t0", false)
	checkRefusal(t, target, asIs, `already traced by "strace"`, "detach")
	order(t, target, "allocate")
}

func TestStaticProgramIsRefused(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c", "-static", "-DSTATIC")))
	checkRefusal(t, target, asIs, "linked statically", "link it dynamically")
	order(t, target, "allocate")
}

func TestAnotherUsersProcessIsRefused(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	target := start(t, exec.Command(build(t, "obedient.c")))
	checkRefusal(t, target, harness.Unprivileged, "belongs to another user", "run as root")
	order(t, target, "allocate")
}

func TestTightAddressSpaceIsNotSpent(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	must(t, unix.Prlimit(target.Process.Pid, unix.RLIMIT_AS, &unix.Rlimit{Cur: 300 << 20, Max: unix.RLIM_INFINITY}, nil))
	checkRefusal(t, target, asIs, "limit on address space", "prlimit --as")
	order(t, target, "allocate")
}

func TestCallbackUnderALockIsNoSafePoint(t *testing.T) {
	t.Parallel()
	program := build(t, "callbacks.c", "-l:libjemalloc.so.2")
	for _, callback := range []string{"fork", "dl_iterate_phdr", "extent hook"} {
		t.Run(callback, func(t *testing.T) {
			t.Parallel()
			target := start(t, exec.Command(program, callback))
			checkRefusal(t, target, asIs, "callback that runs under a lock")
			target.Say("return")
			target.Line()
			// The addresses of those callers are still on its stack.
			visit(t, target, exact)
			if result := target.Finish(); result.Code() != 0 {
				t.Errorf("status %#x", result.Status)
			}
		})
	}
}

func TestProcessWithNoSafePointIsRefused(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "fragile.c"), "lock"))
	awaitLock(t, target)
	checkRefusal(t, target, asIs, "no thread reached a safe point", "inside libc", "run --heap")
	awaitStatus(t, target, "(sleeping)", true)
}

func TestLoadersComplaintIsPassedOn(t *testing.T) {
	t.Parallel()
	target := contained(t)
	order(t, target, "allocate", "hide /proc") // so that each thread has its arena
	checkRefusal(t, target, asIs, "No such file", "it needs /proc mounted")
	order(t, target, "allocate")
}

func TestSecondRecorderIsRefusedAndTheFirstGoesOn(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	first := attach(t, target)
	checkRefusal(t, target, asIs, "another memcensus is profiling")
	order(t, target, "allocate")
	_, rows := first.leave()
	checkLive(t, rows, oneRound)
}

func TestRefusedProcessIsNamedBesideTheAttachedOnes(t *testing.T) {
	t.Parallel()
	static := start(t, exec.Command(build(t, "obedient.c", "-static", "-DSTATIC")))
	target := start(t, exec.Command(build(t, "obedient.c")))
	r := attach(t, target, static.PID())
	order(t, target, "allocate")
	harness.Says(t, r.ctl("track", "start", "--pid", static.PID()), "linked statically")
	answer, rows := r.leave()
	harness.Says(t, answer, "(pid "+static.PID()+"): not profiled: it is linked statically")
	checkLive(t, rows, oneRound)
}
