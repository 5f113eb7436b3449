//go:build linux && (amd64 || arm64)

package attach

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestLaterAllocationsAreExactHoweverTheProgramIsLinked(t *testing.T) {
	for name, link := range map[string][]string{
		"lazy":       {"gcc", "-Wl,-z,lazy"},
		"full RELRO": {"gcc", "-Wl,-z,now,-z,relro", "-fno-plt"},
		"no PIE":     {"gcc", "-no-pie", "-fno-pie"},
		"jemalloc":   {"gcc", "-l:libjemalloc.so.2"},
		"tcmalloc":   {"gcc", "-l:libtcmalloc_minimal.so.4"},
		"musl":       {"musl-gcc", "-Wl,--eh-frame-hdr"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := harness.Dir(t)
			if library, needed := strings.CutPrefix(link[1], "-l:"); needed {
				if found, _ := filepath.Glob("/usr/lib/*/" + library); len(found) == 0 {
					testenv.Unavailable(t, "needs %s", library)
				}
			}
			compile(t, link[0], "plugin.c", filepath.Join(dir, "libplugin.so"), "-shared", "-fPIC", "-Wl,-z,now,--eh-frame-hdr")
			program := compile(t, link[0], "obedient.c", filepath.Join(dir, "obedient"), append(link[1:], "-Wl,-rpath,$ORIGIN")...)
			target := start(t, exec.Command(program))
			before := descriptors(target)

			r := attach(t, target)
			order(t, target, "allocate", "load")
			_, rows := r.leave()
			if name == "musl" { // its libc has no unwind tables, so a stack ends in strdup
				checkLive(t, rows, map[string]int64{"later": 100000, "first_use": 700, "passing": 0})
			} else {
				checkLive(t, rows, oneRound)
			}
			checkLive(t, rows, map[string]int64{"in_plugin": 4000})
			if thread := through(rows, "in_thread").One(t).Text("thread"); thread != "sidekick" {
				t.Errorf("the thread is called %q", thread)
			}
			order(t, target, "allocate")
			if descriptors(target) != before {
				t.Error("a descriptor was left open")
			}
		})
	}
}

func TestOlderBlocksAreNeitherProfiledNorCalledFree(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	r := attach(t, target)
	order(t, target, "allocate")
	r.ctl("dump")
	answer, _ := r.leave()
	harness.Says(t, answer, "only allocations made after the attach are seen")

	explicit := harness.Table(t, r.file, "dumps").Where("trigger", "explicit").One(t).Int("dump")
	ledger := harness.Table(t, r.file, "ledger", "--at", "all")
	harness.Near(t, "the live heap", ledger.Where("dump", int(explicit)).Under("malloc/live").Sum("bytes"), 32*harness.MiB, 3)
	for _, row := range ledger.Under("malloc/free") {
		if row.Int("bytes") > harness.MiB {
			t.Errorf("too much is called free: %v", row)
		}
	}
	harness.CheckSums(t, r.file)
}

func TestLaterChildrenAreFollowed(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	r := attach(t, target)
	order(t, target, "fork", "spawn", "exec", "shell")
	// libc starts the shell past the hooks, so its program needs an attach of its own.
	harness.Eventually(t, "the shell's program is profiled", func() bool {
		r.ctl("dump")
		return len(through(harness.Table(t, r.file, "stacks", "--at", "last"), "in_shell_child")) > 0
	})
	_, rows := r.leave()
	checkLive(t, rows, map[string]int64{"in_forked": 5000})
	if programs := through(rows, "in_new_program"); len(programs) < 2 {
		t.Errorf("the two short programs left %v", programs)
	}
}

func TestEachAttachStartsAfresh(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	checkProfile(t, target)
	order(t, target, "allocate")
	checkProfile(t, target)

	killed := attach(t, target)
	order(t, target, "allocate")
	must(t, killed.Process.Kill())
	killed.Wait()
	checkProfile(t, target)
	if maps := procFile(target, "maps"); strings.Count(maps, "memfd:memcensus-heap") != 1 {
		t.Errorf("old buffers are still mapped:\n%s", maps)
	}
}

func TestCtlStartsAndStopsTracking(t *testing.T) {
	t.Parallel()
	target := start(t, exec.Command(build(t, "obedient.c")))
	r := attach(t, target, "--heap-paused")
	order(t, target, "allocate")
	harness.Says(t, r.ctl("track", "start"), "started")
	order(t, target, "allocate")
	harness.Says(t, r.ctl("track", "stop"), "stopped")
	order(t, target, "allocate")
	_, rows := r.leave()
	checkLive(t, rows, oneRound)
}

func TestOrdinaryUserAttachesToTheirOwnProcess(t *testing.T) {
	t.Parallel()
	if scope, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(scope) > 0 && scope[0] != '0' {
		t.Skip("Yama forbids it here")
	}
	target := start(t, harness.Unprivileged(exec.Command(build(t, "obedient.c"))))
	command, file := recordCommand(t, target.PID())
	r := begin(t, harness.Unprivileged(command), file)
	order(t, target, "allocate")
	_, rows := r.leave()
	checkLive(t, rows, oneRound)
}

func TestRootAttachesToAnotherUsersProcess(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	target := start(t, exec.Command(build(t, "obedient.c")))
	order(t, target, "drop root")
	checkProfile(t, target)
}

// contained starts obedient.c in namespaces of its own, where it sees no file of ours.
func contained(t *testing.T) *harness.Program {
	t.Helper()
	testenv.Root(t)
	command := exec.Command(build(t, "obedient.c"))
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWPID | syscall.CLONE_NEWNET, Unshareflags: syscall.CLONE_NEWNS}
	if exec.Command(testenv.Program(t, "unshare"), "--mount", "--pid", "--net", "--fork", "true").Run() != nil {
		testenv.Unavailable(t, "needs to make namespaces")
	}
	target := start(t, command)
	order(t, target, "hide")
	return target
}

// The path of its executable names another file for memcensus, which has no allocator.
func TestBuiltInAllocatorIsLookedForInTheTargetsOwnFile(t *testing.T) {
	t.Parallel()
	program := build(t, "obedient.c", "-Wl,--defsym=_mi_malloc_generic=main")
	target := start(t, exec.Command(program))
	must(t, os.Rename(build(t, "obedient.c"), program))
	r := attach(t, target)
	order(t, target, "allocate")
	answer, _ := r.leave()
	harness.Says(t, answer, "has mimalloc built in")
}

func TestAttachReachesIntoAContainer(t *testing.T) {
	t.Parallel()
	target := contained(t)
	order(t, target, "drop root", fmt.Sprint("forbid ", syscall.SYS_REBOOT))
	before := descriptors(target)
	for range 2 {
		r := attach(t, target)
		order(t, target, "allocate", "fork")
		_, rows := r.leave()
		checkLive(t, rows.Where("pid", target.Process.Pid), oneRound)
		checkLive(t, rows, map[string]int64{"in_forked": 5000})
	}
	if after := descriptors(target); after != before {
		t.Errorf("it is left with %d more descriptors", after-before)
	}
}
