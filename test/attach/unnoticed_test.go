//go:build linux && (amd64 || arm64)

package attach

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/test/harness"
)

// The modes of vigilant.c.
var (
	waits = []string{
		"pause", "epoll_wait", "epoll_pwait", "ppoll", "sigsuspend", "poll", "select", "sleep", "read", "threads",
	}
	transfers = []string{"write", "writev", "send", "sendmsg", "waitall", "zero", "getrandom"}
)

// tracerOf returns the thread that traces any of the target's, or 0.
func tracerOf(target *harness.Program) int {
	threads, _ := os.ReadDir("/proc/" + target.PID() + "/task")
	for _, thread := range threads {
		_, rest, _ := strings.Cut(procFile(target, "task/"+thread.Name()+"/status"), "TracerPid:\t")
		if tracer, _ := strconv.Atoi(rest[:max(strings.IndexByte(rest, '\n'), 0)]); tracer != 0 {
			return tracer
		}
	}
	return 0
}

func hasShim(target *harness.Program) bool {
	return strings.Contains(procFile(target, "maps"), "memcensus")
}

// awaitTracer returns as the attach begins, or after it if that was too quick to be seen.
func awaitTracer(t *testing.T, recorder, target *harness.Program) {
	t.Helper()
	for began := time.Now(); !hasShim(target) && tracerOf(target) == 0; {
		if time.Since(began) > 10*time.Second && strings.Contains(recorder.Errors(), "timeout would start over") && neverRan.MatchString(procFile(target, "sched")) {
			t.Skip("refused, rightly: the scheduler has forgotten when the wait began")
		} else if time.Since(began) > 30*time.Second {
			t.Fatalf("nothing attached: %s\n%s%s", recorder.Errors(), procFile(target, "sched"), describeThreads(target))
		}
		spin(20 * time.Microsecond)
	}
}

// neverRan matches a thread that was moved to another processor just after it fell asleep.
var neverRan = regexp.MustCompile(`se\.exec_start +: +0\.0+\n`)

// spin is finer than time.Sleep.
func spin(length time.Duration) {
	rest := syscall.NsecToTimespec(length.Nanoseconds())
	_ = syscall.Nanosleep(&rest, nil)
}

// rainIgnoredSignals sends what must interrupt nothing, until stop is called.
func rainIgnoredSignals(target *harness.Program) (stop func()) {
	var isOver atomic.Bool
	go func() {
		for !isOver.Load() && target.Process.Signal(syscall.SIGCHLD) == nil {
			spin(100 * time.Microsecond)
		}
	}()
	return func() { isOver.Store(true) }
}

func checkEndsIntact(t *testing.T, target *harness.Program) {
	t.Helper()
	hung := time.AfterFunc(20*time.Second, func() {
		t.Errorf("it hangs:\n%s", describeThreads(target))
		_ = target.Process.Kill()
	})
	defer hung.Stop()
	if said, result := target.Line(), target.Wait(); said != "intact" || result.Code() != 0 {
		t.Errorf("status %#x: %s%s", result.Status, said, result.Stderr)
	}
}

// MEMCENSUS_TEST_ATTACHES sets the number of rounds.
func TestRecorderKilledOrSuspendedAtAnyMomentHarmsNothing(t *testing.T) {
	rounds, _ := strconv.Atoi(cmp.Or(os.Getenv("MEMCENSUS_TEST_ATTACHES"), "102"))
	vigilant, random := build(t, "vigilant.c"), rand.New(rand.NewPCG(1, 2))
	modes := slices.Concat(waits, transfers)
	if runtime.GOARCH != "amd64" {
		modes = waits // see "On arm64" in docs/attach.md
	}
	fates := []syscall.Signal{syscall.SIGKILL, syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGTSTP, syscall.SIGTERM}
	midway := 0
	for round := range rounds {
		mode, fate := modes[round%len(modes)], fates[random.IntN(len(fates))]
		args := []string{mode, "catch SIGURG"}[:1+random.IntN(2)]
		toRecorder, toTarget := time.Duration(random.IntN(1e6)), time.Duration(random.IntN(2e6))
		t.Run(fmt.Sprint(round, " ", mode, " ", fate), func(t *testing.T) {
			target := start(t, exec.Command(vigilant, args...))
			if slices.Contains(waits, mode) {
				awaitStatus(t, target, "(sleeping)", true)
			}
			command, _ := recordCommand(t, target.PID())
			recorder := harness.Start(t, command)
			defer rainIgnoredSignals(target)()
			awaitTracer(t, recorder, target)
			spin(toRecorder)
			if tracerOf(target) != 0 {
				midway++
			}
			must(t, syscall.Kill(-recorder.Process.Pid, fate))
			spin(toTarget)
			must(t, target.Process.Signal(syscall.SIGTERM))
			checkEndsIntact(t, target)
		})
	}
	t.Logf("%d of %d rounds hit the recorder while a thread was traced", midway, rounds)
	if midway == 0 {
		t.Error("no round tested anything")
	}
}

func TestTransfersStayWholeThroughAttaches(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only amd64 can finish a call that a stop has cut short")
	}
	vigilant := build(t, "vigilant.c")
	for _, mode := range transfers {
		t.Run(mode, func(t *testing.T) {
			target := start(t, exec.Command(vigilant, mode))
			for range 10 {
				visit(t, target, sampled)
			}
			harness.Eventually(t, "the code that finishes a call is unmapped", func() bool {
				return !strings.Contains(procFile(target, "maps"), "r-xp 00000000 00:00 0 \n")
			})
			must(t, target.Process.Signal(syscall.SIGTERM))
			checkEndsIntact(t, target)
		})
	}
}

func TestBlockedWriteIsLeftAlone(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	must(t, err)
	command := exec.Command(build(t, "vigilant.c"), "timed write")
	command.ExtraFiles = []*os.File{writer}
	target := start(t, command)
	must(t, writer.Close())
	awaitStatus(t, target, "(sleeping)", true)
	checkRefusal(t, target, asIs, "in the middle of a read or write")
	_, err = io.Copy(io.Discard, reader)
	must(t, err)
	harness.Says(t, target.Line(), "1048576 ")
}

// The attach comes halfway through a timeout of 3 s. One that started over would end after 4.5 s.
func TestTimeoutsKeepTheirDeadline(t *testing.T) {
	vigilant := build(t, "vigilant.c")
	for call, want := range map[string]int{"epoll_wait": 0, "nanosleep": 0, "sigtimedwait": -11, "recv": -11} {
		t.Run(call, func(t *testing.T) {
			t.Parallel()
			target := start(t, exec.Command(vigilant, "timed "+call))
			time.Sleep(1500 * time.Millisecond)
			if call == "recv" { // its timeout cannot be shortened, so it is not stopped
				command, _ := recordCommand(t, target.PID())
				harness.Start(t, command)
			} else {
				visit(t, target, exact)
				visit(t, target, exact)
			}
			var result, milliseconds int
			_, err := fmt.Sscan(target.Line(), &result, &milliseconds)
			must(t, err)
			if result != want || milliseconds < 2999 || milliseconds >= 4400 {
				t.Errorf("it returned %d after %d ms", result, milliseconds)
			}
		})
	}
}
