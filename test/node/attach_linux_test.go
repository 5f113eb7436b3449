package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// attach records a subject with --heap until stop is called.
func attach(t *testing.T, node subject) (file string, stop func()) {
	t.Helper()
	file = filepath.Join(t.TempDir(), "attached.census")
	recorder := subject{harness.Start(t, harness.Command(t, slices.Concat([]string{"record", "-q", "--heap", "-o", file, node.PID()}, patient)...)), t}
	harness.Eventually(t, "the recorder has attached", func() bool { return recorder.tryCtl("status").Code() == 0 })
	return file, func() {
		t.Helper()
		if err := recorder.Process.Signal(syscall.SIGINT); err != nil || recorder.Wait().Code() != 0 {
			t.Fatal(err, recorder.Errors())
		}
	}
}

func TestAttachingProfilesAndLeaves(t *testing.T) {
	node := startNode(t)
	node.do("serve", "leak 8", "worker 4")
	file, stop := attach(t, node)
	harness.Eventually(t, "the inspector is closed", func() bool { return node.status().Inspector == "" })
	node.do("leak 20", "worker 10")
	stop()
	node.expectLeftAlone()

	leaks := through(v8Stacks(t, file, "last"), "leakBaskets")
	harness.Near(t, "the leak since the attach", leaks.Where("thread", "main").Sum("live_bytes"), 20*mib, 30)
	harness.Near(t, "the new worker's", leaks.Where("thread", "worker 2").Sum("live_bytes"), 10*mib, 40)
	if ledger := harness.Table(t, file, "ledger", "--at", "last"); ledger.Under("v8/workers/1/used").Sum("bytes") < 4*mib || ledger.Under("v8/heap/old_space") == nil {
		t.Errorf("got %v", ledger)
	}
	if requests := node.status().Requests; requests != 0 {
		t.Errorf("its own server got %d requests", requests)
	}
}

func TestABusyNodeIsEnteredAndLeft(t *testing.T) {
	node := startNode(t)
	node.do("leak 1")
	release := node.occupy("spin")
	if got := basketCount(t, node.PID(), "-o", t.TempDir()); got != basketsIn(1) {
		t.Errorf("the dump holds %d baskets", got)
	}
	file, stop := attach(t, node)
	stop()
	release()
	node.expectLeftAlone()
	if harness.Table(t, file, "ledger", "--at", "last").Under("v8/heap/old_space").Sum("bytes") < mib {
		t.Error("V8's sizes are missing")
	}
}

func TestAnOpenInspectorStaysOpen(t *testing.T) {
	node := startNode(t, "--inspect")
	node.do("serve", "handle", "leak 1")
	before := node.status().Inspector
	baskets := basketCount(t, node.PID(), "-o", t.TempDir())
	if after := node.status(); baskets != basketsIn(1) || before == "" || after.Inspector != before || after.Requests != 0 {
		t.Errorf("%d baskets; the inspector was %q, and now %+v", baskets, before, after)
	}
}

func TestNodesInAContainerShareTheDefaultPort(t *testing.T) {
	testenv.Root(t)
	script := `exec 3<"$3" && "$1" link set lo up && mount -t tmpfs tmp /tmp && cd /tmp && cat <&3 >subject.js &&
		exec setpriv --reuid 65534 --regid 65534 --clear-groups "$2" subject.js`
	command := exec.Command("/bin/sh", append([]string{"-c", script, "sh", testenv.Program(t, "ip")}, subjectArgs(t)...)...)
	command.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS}
	node := start(t, command)
	node.do("helper")
	file, stop := attach(t, node)
	stop()
	node.expectLeftAlone()
	if spaces := harness.Table(t, file, "ledger", "--at", "last").Under("v8/heap/old_space"); len(spaces) != 2 {
		t.Errorf("got %v; the processes said %s", spaces, node.Errors())
	}
	harness.Says(t, node.Errors(), "127.0.0.1:9229")
}

func TestRootIsNotNeeded(t *testing.T) {
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] != '0' {
		t.Skip("Yama keeps an ordinary user from reading another process's memory")
	}
	dir, args := harness.Dir(t), subjectArgs(t)
	harness.Run(t, exec.Command("cp", args[1], dir))
	node := start(t, harness.Unprivileged(exec.Command(args[0], "--inspect-port=0", filepath.Join(dir, filepath.Base(args[1])))))
	file := filepath.Join(dir, "own.census")
	harness.Run(t, harness.Unprivileged(harness.Command(t, slices.Concat([]string{"record", "--heap", "--duration", "10ms", "-o", file, node.PID()}, patient)...)))
	node.expectLeftAlone()
	if ledger := harness.Table(t, file, "ledger", "--at", "last"); ledger.Under("v8/heap/old_space") == nil {
		t.Errorf("got %v", ledger)
	}
}

func TestNoSignalGoesWhereItWouldDoHarm(t *testing.T) {
	refused := func(pid, why string) {
		t.Helper()
		dir := t.TempDir()
		result := harness.Try(t, harness.Command(t, "heap", pid, "-o", dir))
		harness.Says(t, result.Stderr, why)
		if files, _ := os.ReadDir(dir); result.Code() != 1 || len(files) > 0 {
			t.Errorf("got %+v, and %v", result, files)
		}
	}
	signal := func(node subject, signal os.Signal) {
		if err := node.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
	}
	node := startNode(t)
	signal(node, syscall.SIGSTOP)
	harness.Eventually(t, "it has stopped", func() bool {
		stat, _ := os.ReadFile("/proc/" + node.PID() + "/stat")
		return strings.Contains(string(stat), ") T ")
	})
	refused(node.PID(), "it is stopped")
	signal(node, syscall.SIGCONT)

	release := node.occupy("block")
	refused(node.PID(), "in a blocking call")
	release()
	node.do("handle")
	refused(node.PID(), "handles SIGUSR1 itself")

	exposed := startNode(t, "--inspect-port=0.0.0.0:0")
	refused(exposed.PID(), "beyond this machine")
	unlisted := startNode(t, "--inspect-port=0", "--inspect-publish-uid=stderr")
	refused(unlisted.PID(), "--inspect-publish-uid")
	for _, s := range []subject{node, exposed, unlisted} {
		s.expectLeftAlone()
		if s.Errors() != "" {
			t.Errorf("it noticed: %s", s.Errors())
		}
	}

	impostor := filepath.Join(t.TempDir(), "node")
	harness.Run(t, exec.Command("cp", testenv.Program(t, "cat"), impostor))
	other := harness.Start(t, exec.Command(impostor))
	refused(other.PID(), "not a JVM or Node")
	if result := other.Finish(); result.Code() != 0 {
		t.Errorf("it ended with %+v", result)
	}
}

func TestAStartingNodeSurvives(t *testing.T) {
	args := subjectArgs(t, "--inspect-port=0")
	harness.Binary(t)
	for range 3 {
		command := exec.Command(args[0], args[1:]...)
		command.Env = []string{}
		node := subject{harness.Start(t, command), t}
		harness.Memcensus(t, "heap", node.PID(), "-o", t.TempDir())
		node.expectLeftAlone()
	}
}
