package node

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/devtools"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// startShape starts test/workloads/node-shapes.js.
func startShape(t *testing.T, shape string, count int) *harness.Program {
	t.Helper()
	command := exec.Command(testenv.Program(t, "node"), "--inspect-port=0", harness.Workload(t, "node-shapes.js"), shape, strconv.Itoa(count))
	command.Env = []string{}
	node := harness.Start(t, command)
	node.Line()
	expectEcho(t, node)
	return node
}

func expectEcho(t *testing.T, node *harness.Program) {
	t.Helper()
	node.Say("alive")
	if node.Line() != "alive" {
		t.Fatal("it answers something else")
	}
}

func TestALongArrayIsRefusedAndItsDeathIsNamed(t *testing.T) {
	node, dir := startShape(t, "long-array", 400_000), t.TempDir()
	harness.LeaveRoom(t, node.Process.Pid, unix.RLIMIT_DATA, 400*mib)
	refused := harness.Try(t, harness.Command(t, "heap", node.PID(), "-o", dir))
	for _, phrase := range []string{"its longest array", "(ulimit -d) leaves", "--ignore-headroom"} {
		harness.Says(t, refused.Stderr, phrase)
	}
	expectEcho(t, node)
	if refused.Code() != 1 || node.Errors() != "" {
		t.Errorf("got %+v; the process said %q", refused, node.Errors())
	}

	forced := harness.Try(t, harness.Command(t, "heap", node.PID(), "-o", dir, "--ignore-headroom"))
	harness.Says(t, forced.Stderr, "It may grow by up to")
	harness.Says(t, forced.Stderr, "the process died of "+unix.SignalName(node.Wait().Status.Signal()))
	if files, _ := os.ReadDir(dir); forced.Code() != 1 || len(files) > 0 {
		t.Errorf("got %+v and %v", forced, files)
	}
}

func TestASnapshotFitsTheRoomThatItAsksFor(t *testing.T) {
	for _, shape := range []string{
		"nothing", "long-array", "one-object-many-times", "map", "set", "weak-map", "dictionary", "records", "functions", "wide-strings", "rope",
	} {
		for name, resource := range map[string]int{"data": unix.RLIMIT_DATA, "address space": unix.RLIMIT_AS} {
			if resource == unix.RLIMIT_AS && shape != "nothing" && shape != "one-object-many-times" {
				continue
			}
			t.Run(shape+"/"+name, func(t *testing.T) {
				node := startShape(t, shape, 120_000)
				harness.DumpWithLeastRoom(t, node.Process.Pid, resource)
				expectEcho(t, node)
			})
		}
	}
}

func TestANodeWithNoRoomForAThreadIsNotEntered(t *testing.T) {
	node := start(t, harness.Unprivileged(exec.Command(testenv.Program(t, "node"), "--inspect-port=0", "-e",
		`process.stdin.on("data", () => console.log("{}"))`)))
	harness.ExpectNoEntryAtLimits(t, node.Process.Pid)
	if result := node.Finish(); result.Code() != 0 || result.Stderr != "" {
		t.Errorf("it ended with %+v", result)
	}
}

func TestAHeapNearV8sLimitIsRefused(t *testing.T) {
	node := startNode(t, "--max-old-space-size=64")
	node.do("leak 56")
	result := harness.Try(t, harness.Command(t, "heap", node.PID(), "-o", t.TempDir()))
	harness.Says(t, result.Stderr, "limit of 64 MiB (--max-old-space-size); make room, or risk the process with --ignore-headroom")
	node.expectLeftAlone()
}

func TestASnapshotDoesNotFillItsDisk(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Unavailable(t, "mounting needs root")
	}
	node := startNode(t)
	dump := func(flags ...string) string {
		const script = `mount -t tmpfs -o size=1m none "$0" && "$@" -o "$0"; ls -A "$0"`
		words := append([]string{"--mount", "sh", "-c", script, t.TempDir(), harness.Binary(t), "heap", node.PID()}, flags...)
		result := harness.Run(t, exec.Command(testenv.Program(t, "unshare"), words...))
		if result.Stdout != "" {
			t.Errorf("left behind: %s", result.Stdout)
		}
		return result.Stderr
	}
	harness.Says(t, dump(), "has 1.00 MiB free; make room")
	harness.Says(t, dump("--ignore-headroom"), "no space left on device; free some space")
	node.expectLeftAlone()
}

// nodePID returns the program of a recording that is being written.
func nodePID(t *testing.T, file string) (pid string) {
	t.Helper()
	harness.WaitForDump(t, file)
	return strconv.FormatInt(harness.Table(t, file, "processes", "--at", "last").One(t).Int("pid"), 10)
}

func TestOurSnapshotBreaksNoBudget(t *testing.T) {
	for name, flags := range map[string][]string{
		"heap PID": nil, "ctl": nil, "ctl with --heap": {"--heap"}, "an alarm": {"--dump-above", "50M", "--heap-dump"},
	} {
		t.Run(name, func(t *testing.T) {
			node, file := runNode(t, append([]string{"--max-peak", "150M", "--interval", "200ms"}, flags...)...)
			node.do("array 200000")
			switch name {
			case "heap PID":
				harness.Says(t, harness.Memcensus(t, "heap", nodePID(t, file), "-o", filepath.Dir(file)).Stderr, "and kept")
			case "an alarm":
				node.do("buffer 50")
				harness.Eventually(t, "the dump has ended", func() bool { return strings.Contains(node.tryCtl("status", "1").Stdout, "done") })
			default:
				harness.Says(t, node.ctl("heap-dump"), "and kept")
			}
			node.dump()
			harness.WaitForDump(t, file)
			if result := node.Finish(); result.Code() != 0 {
				t.Errorf("it ended with %+v", result)
			}
			// V8 names each index in a buffer of 1 KiB.
			if event := harness.Table(t, file, "events").Where("kind", "heap-dump").One(t); event.Int("added") < 200*mib {
				t.Errorf("the timeline has %v", event)
			}
			if found := harness.Table(t, file, "findings"); len(found) > 0 {
				t.Errorf("it has the findings %v", found)
			}
			harness.CheckSums(t, file)
			answer := harness.Memcensus(t, "report", file).Stdout
			harness.Says(t, answer, "Not counted: the heap dump that memcensus made at")
			if live := harness.Table(t, file, "stacks").Where("heap", "malloc").Sum("live_bytes"); live > 50*mib || strings.Contains(answer, "tracking") {
				t.Errorf("malloc's profile has %d bytes, and the answer is:\n%s", live, answer)
			}
		})
	}
}

func TestWhatAProgramPutsInOurLeftoversCounts(t *testing.T) {
	node, file := runNode(t, "--max-peak", "150M", "--interval", "200ms")
	node.do("array 300000")
	node.ctl("heap-dump")
	node.do("buffers 160")
	node.dump()
	harness.Says(t, node.Finish().Stderr, "BROKEN")
	harness.Near(t, "the program's buffers", harness.Table(t, file, "ledger", "--at", "peak").Under("malloc").Sum("bytes"), 165*mib, 15)
}

func TestADeathDuringASnapshotIsInTheAnswer(t *testing.T) {
	node, file := runNode(t, "--interval", "200ms")
	node.do("array 400000")
	pid, _ := strconv.Atoi(nodePID(t, file))
	harness.LeaveRoom(t, pid, unix.RLIMIT_DATA, 200*mib)
	node.tryCtl("heap-dump", "--ignore-headroom")
	node.Wait()
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "during the heap dump that memcensus had asked for")
}

// The inspector mostly interrupts such a program between a read and its callback.
func TestASnapshotDoesNotEndAStreamThatIsBeingRead(t *testing.T) {
	node := startNode(t, "--pending-deprecation")
	node.do("stream")
	for range 4 {
		harness.Memcensus(t, "heap", node.PID(), "-o", t.TempDir())
		node.expectLeftAlone()
	}
	if said := node.Errors(); strings.Contains(said, "Deprecation") {
		t.Errorf("it noticed: %s", said)
	}
}

func TestATargetGoesOnWhateverBecomesOfUs(t *testing.T) {
	moments := map[string]func(pid int, before int64) bool{
		"the port is open": func(pid int, before int64) bool {
			ports, _ := devtools.Ports(pid)
			return len(ports) > 0 || harness.Usage(t, pid, "VmRSS") > before+20*mib // the moment is short
		},
		"the snapshot is built": func(pid int, before int64) bool { return harness.Usage(t, pid, "VmRSS") > before+60*mib },
	}
	for moment, hasCome := range moments {
		for _, signal := range []syscall.Signal{unix.SIGKILL, unix.SIGSTOP} {
			t.Run(unix.SignalName(signal)+" as "+moment, func(t *testing.T) {
				node, dir := startNode(t), t.TempDir()
				node.do("array 100000", "leak 1")
				before := harness.Usage(t, node.Process.Pid, "VmRSS")
				dump := harness.Start(t, harness.Command(t, "heap", node.PID(), "-o", dir))
				for !hasCome(node.Process.Pid, before) {
					if stat, _ := procfs.ReadStat(dump.Process.Pid); stat.Dead() {
						t.Fatal(dump.Errors())
					}
				}
				if err := syscall.Kill(-dump.Process.Pid, signal); err != nil {
					t.Fatal(err)
				}
				node.expectLeftAlone()
				if result := node.Finish(); result.Code() != 0 {
					t.Errorf("the process ended with %+v", result)
				}
				if signal == unix.SIGKILL {
					harness.Eventually(t, "the partial file is gone", func() bool {
						files, _ := os.ReadDir(dir)
						return len(files) == 0
					})
					return
				}
				// Only a reader that went on can have taken all of it.
				_ = syscall.Kill(-dump.Process.Pid, unix.SIGCONT)
				harness.Says(t, dump.Wait().Stderr, "Wrote ")
			})
		}
	}
}
