//go:build linux && (amd64 || arm64)

package attach

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
	"github.com/memcensus/memcensus/internal/source/malloc"
	"github.com/memcensus/memcensus/internal/source/sourcetest"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

var (
	exact   = source.HeapOptions{Interval: model.Known(0)}
	sampled = source.HeapOptions{}
)

// visit attaches and leaves without the command around it, which is far quicker.
func visit(t *testing.T, target *harness.Program, options source.HeapOptions) {
	t.Helper()
	stat, err := procfs.ParseStat([]byte(procFile(target, "stat")))
	must(t, err)
	profiler, err := malloc.New(sourcetest.NewHost(), options)
	must(t, err)
	driver := sourcetest.Driver{Source: profiler}
	defer driver.Close()
	instance := driver.Instance(model.ProcessInfo{ID: 1, Image: stat.Image(target.Process.Pid)})
	must(t, instance.(source.Attacher).Attach(t.Context()))
}

func TestBusyAllocatorSurvivesHundredsOfAttaches(t *testing.T) {
	busy := build(t, "busy.c")
	// Only a first attach loads the library, so each of the 200 gets a new process.
	for round := range 200 {
		threads := []int{2, 3, 2, 1}[round%4]
		target := start(t, exec.Command(busy, strconv.Itoa(threads)))
		visit(t, target, sampled)
		if round%10 == 0 {
			visit(t, target, exact)
			visit(t, target, source.HeapOptions{Interval: model.Known(4096), BufferSize: 64 << 10})
		}
		must(t, target.Process.Signal(syscall.SIGTERM))
		// The harness kills a target that hangs, and with it the evidence.
		hung := time.AfterFunc(30*time.Second, func() { fmt.Printf("round %d has not ended:\n%s", round, describeThreads(target)) })
		result := target.Wait()
		hung.Stop()
		if result.Code() != 0 {
			t.Fatalf("round %d: status %#x: %s", round, result.Status, result.Stderr)
		}
	}
}

// describeThreads tells a lost signal from a lock and from an endless loop.
func describeThreads(target *harness.Program) (text string) {
	threads, _ := os.ReadDir("/proc/" + target.PID() + "/task")
	for _, thread := range threads {
		dir := "task/" + thread.Name()
		text += procFile(target, dir+"/status") + procFile(target, dir+"/syscall")
	}
	return text + procFile(target, "maps")
}

func needAVX(t *testing.T) {
	t.Helper()
	if info, _ := os.ReadFile("/proc/cpuinfo"); runtime.GOARCH == "amd64" && !strings.Contains(string(info), " avx ") {
		testenv.Unavailable(t, "needs AVX")
	}
}

// awaitSettled waits until fragile.c has its own signal mask, and spins or sleeps.
func awaitSettled(t *testing.T, target *harness.Program, state string) {
	t.Helper()
	awaitStatus(t, target, "SigBlk:\t0000000000000", true)
	if state != "registers" {
		awaitStatus(t, target, "(sleeping)", true)
	}
}

func checkIntact(t *testing.T, target *harness.Program, state string) {
	t.Helper()
	awaitSettled(t, target, state)
	must(t, syscall.Tgkill(target.Process.Pid, target.Process.Pid, syscall.SIGUSR1))
	harness.Says(t, target.Line(), "intact")
}

var fragileStates = []string{"registers", "epoll_wait", "poll", "nanosleep", "sigsuspend"}

func TestBorrowedThreadNoticesNothing(t *testing.T) {
	needAVX(t)
	fragile := build(t, "fragile.c")
	for _, state := range fragileStates {
		t.Run(state, func(t *testing.T) {
			target := start(t, exec.Command(fragile, state))
			for range 2 {
				awaitSettled(t, target, state)
				visit(t, target, exact)
			}
			checkIntact(t, target, state)
		})
	}
}

// Another thread holds the loader's lock until the signal has been sent.
func TestSignalDuringAnAttachEndsTheWait(t *testing.T) {
	fragile, holder := build(t, "fragile.c"), build(t, "plugin.c", "-shared", "-fPIC", "-DHOLD")
	for _, state := range fragileStates[1:] {
		t.Run(state, func(t *testing.T) {
			target := start(t, exec.Command(fragile, state, holder))
			awaitSettled(t, target, state)
			command, _ := recordCommand(t, target.PID())
			harness.Start(t, command)
			awaitLock(t, target)
			must(t, syscall.Tgkill(target.Process.Pid, target.Process.Pid, syscall.SIGUSR1))
			target.Say("")
			harness.Says(t, target.Line(), "intact")
		})
	}
}

func awaitLock(t *testing.T, target *harness.Program) {
	t.Helper()
	harness.Eventually(t, "the main thread waits for a lock", func() bool {
		return strings.HasPrefix(procFile(target, "syscall"), strconv.Itoa(syscall.SYS_FUTEX)+" ")
	})
}

// killWithHelper does what the end of a container or a cgroup would.
func killWithHelper(t *testing.T, recorder, target *harness.Program) {
	t.Helper()
	helper := tracerOf(target)
	if helper == 0 {
		t.Fatal("nothing traces the target")
	}
	must(t, recorder.Process.Kill())
	must(t, syscall.Kill(helper, syscall.SIGKILL))
	awaitStatus(t, target, "TracerPid:\t0", true)
}

func TestSignalEndsTheWaitEvenIfTheHelperIsKilled(t *testing.T) {
	fragile, holder := build(t, "fragile.c"), build(t, "plugin.c", "-shared", "-fPIC", "-DHOLD")
	for _, state := range fragileStates[1:] {
		t.Run(state, func(t *testing.T) {
			target := start(t, exec.Command(fragile, state, holder))
			awaitSettled(t, target, state)
			command, _ := recordCommand(t, target.PID())
			recorder := harness.Start(t, command)
			awaitLock(t, target)
			killWithHelper(t, recorder, target)
			must(t, target.Process.Signal(syscall.SIGUSR1))
			target.Say("")
			harness.Says(t, target.Line(), "intact")
		})
	}
}

// Another thread holds the loader's lock, which keeps the attach at its middle.
func TestTargetRecoversByItselfIfMemcensusIsKilled(t *testing.T) {
	needAVX(t)
	fragile, holder := build(t, "fragile.c"), build(t, "plugin.c", "-shared", "-fPIC", "-DHOLD")
	for _, state := range fragileStates {
		t.Run(state, func(t *testing.T) {
			t.Parallel()
			target := start(t, exec.Command(fragile, state, holder))
			awaitSettled(t, target, state)
			open := descriptors(target)
			command, _ := recordCommand(t, target.PID())
			recorder := harness.Start(t, command)
			awaitLock(t, target)
			killWithHelper(t, recorder, target)
			target.Say("")

			awaitSettled(t, target, state)
			if maps := procFile(target, "maps"); descriptors(target) != open || strings.Contains(maps, "r-xp 00000000 00:00 0 \n") {
				t.Errorf("a descriptor or the bootstrap was left behind:\n%s", maps)
			}
			visit(t, target, exact)
			checkIntact(t, target, state)
		})
	}
}

func TestAttachThatCannotFinishLetsGo(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "fragile.c"), "poll", build(t, "plugin.c", "-shared", "-fPIC", "-DHOLD")))
	awaitSettled(t, target, "poll")
	command, _ := recordCommand(t, target.PID())
	harness.Says(t, harness.Try(t, command).Stderr, "did not finish loading")
	target.Say("")
	checkIntact(t, target, "poll")
}
