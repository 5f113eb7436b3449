package jvm

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/hotspot"
	"github.com/memcensus/memcensus/internal/target/live"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func hasThread(pid, name string) bool {
	paths, _ := filepath.Glob("/proc/" + pid + "/task/*/comm")
	return slices.ContainsFunc(paths, func(path string) bool {
		text, _ := os.ReadFile(path)
		return string(text) == name+"\n"
	})
}

// removeFilesOf clears up after a JVM that was killed.
func removeFilesOf(pid string) {
	paths, _ := filepath.Glob("/tmp/hsperfdata_*/" + pid)
	for _, path := range append(paths, "/tmp/.java_pid"+pid) {
		_ = os.Remove(path)
	}
}

// askVersion attaches without the binary, which is too slow to meet a JVM that is starting.
func askVersion(t *testing.T, pid int) error {
	stat, err := procfs.ReadStat(pid)
	must(t, err)
	target, err := hotspot.Open(live.New(model.ProcessInfo{Image: model.Image{PID: pid}, StartTicks: stat.StartTicks}))
	if err != nil {
		return err
	}
	defer target.Close()
	output, err := target.Run(t.Context(), "jcmd", "VM.version")
	if err == nil {
		harness.Says(t, output, "JDK")
	}
	return err
}

func TestAStartingJVMSurvives(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		for _, option := range []string{"-XX:+UsePerfData", "-XX:-UsePerfData", "-Xrs"} {
			program := harness.Start(t, command(t, j.java(option)...))
			err := hotspot.ErrNotJVM
			for errors.Is(err, hotspot.ErrNotJVM) {
				err = askVersion(t, program.Process.Pid)
			}
			if line := program.Line(); err != nil || line != program.PID() || program.Finish().Code() != 0 {
				t.Errorf("%s: attaching gave %v, and the JVM printed %q", option, err, line)
			}
		}
	})
}

func TestAttachingIsRefusedWhereItWouldHarm(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		for _, c := range []struct {
			options, says string
			prepare       func(*subject)
		}{
			{"-XX:+DisableAttachMechanism", "attaching is disabled", nil},
			{"-XX:+DisableAttachMechanism -XX:-UsePerfData", "attaching is disabled", nil},
			{"-Xrs", "does not handle SIGQUIT", func(s *subject) { must(t, os.Remove("/tmp/.java_pid"+s.pid)) }},
			{"", "it is stopped", func(s *subject) {
				must(t, s.Process.Signal(syscall.SIGSTOP))
				harness.Eventually(t, "it has stopped", func() bool {
					stat, _ := procfs.ReadStat(s.Process.Pid)
					return stat.State == 'T'
				})
			}},
		} {
			s := start(t, command(t, j.java(strings.Fields(c.options)...)...))
			if c.prepare != nil {
				c.prepare(s)
			}
			dump := harness.Command(t, "heap", s.pid)
			dump.Dir = harness.Dir(t)
			result := harness.Try(t, dump)
			harness.Says(t, result.Stderr, c.says)
			if left, _ := os.ReadDir(dump.Dir); result.Code() != 1 || len(left) > 0 {
				t.Errorf("%s: it ended with %d, and left %v", c.says, result.Code(), left)
			}
			must(t, s.Process.Signal(syscall.SIGCONT))
			s.do("gc")
			s.Finish()
		}

		s := start(t, command(t, j.java("-XX:-EnableDynamicAgentLoading")...))
		result := harness.Try(t, harness.Command(t, "record", "--heap", "--duration", "10ms", "-o", newFile(t), s.pid))
		harness.Says(t, result.Stdout+result.Stderr, "start it with -XX:+EnableDynamicAgentLoading")
		s.do("gc")
	})
}

func TestAProgramThatIsNoJVMIsNotSignalled(t *testing.T) {
	// It catches SIGQUIT, and has the JVM's library mapped as data.
	library := filepath.Join(string(defaultJDK(t)), "lib", "server", "libjvm.so")
	s := start(t, command(t, "python3", "-uc", `import mmap, signal, sys
signal.signal(signal.SIGQUIT, lambda *_: sys.exit(1))
file = open(sys.argv[1], "rb"); mapped = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ)
print()
for line in sys.stdin: print("done")`, library))
	if err := askVersion(t, s.Process.Pid); err == nil || !strings.Contains(err.Error(), "not a JVM") {
		t.Errorf("attaching gave %v", err)
	}
	s.do("anything")
}

// checkDump wants a file that holds the subject's 20 MiB, and no other.
func checkDump(t *testing.T, r recorder) {
	t.Helper()
	dir := harness.Dir(t)
	path := filepath.Join(dir, "a b.hprof")
	r.ctl("heap-dump", "-o", path)
	var classes harness.Rows
	harness.Decode(t, harness.Memcensus(t, "heap", path, "--table", "classes", "--format", "json").Stdout, &classes)
	harness.Near(t, "the dump's byte arrays", classes.Where("class", "byte[]").Sum("shallow"), 20*mib, 10)
	if files, _ := os.ReadDir(dir); len(files) != 1 {
		t.Errorf("the folder holds %v", files)
	}
}

func TestHeapDumpsAreCompleteAndOnTheTimeline(t *testing.T) {
	eachJDK(t, func(t *testing.T, j jdk) {
		s := start(t, command(t, j.java("-Xrs", "-XX:+DisableExplicitGC")...))
		s.do("leak 20")
		r := record(t, s.pid)
		before := s.ask("collections")
		r.ctl("gc")
		if s.ask("collections") == before {
			t.Error("ctl gc did not collect")
		}
		checkDump(t, r)
		r.stop()
		harness.Says(t, harness.Table(t, r.file, "events").Where("kind", "heap-dump").One(t).Text("name"), "a b.hprof")
	})
}

func TestAnotherUsersJVMInAContainer(t *testing.T) {
	testenv.Root(t)
	const script = `mount -t tmpfs tmp /tmp && mount -t tmpfs cache /var/cache && cp -r . /tmp/app && cd /tmp/app &&
		exec setpriv --reuid 65534 --regid 65534 --clear-groups unshare --map-root-user "$@"`
	container := []string{testenv.Program(t, "unshare"), "--mount", "--pid", "--net", "--fork", "--kill-child", "--mount-proc", "sh", "-c", script, "sh"}
	if result := harness.Try(t, command(t, append(slices.Clone(container), "true")...)); result.Code() != 0 {
		testenv.Unavailable(t, "needs namespaces: %s", result.Stderr)
	}
	s := start(t, command(t, slices.Concat(container, defaultJDK(t).java())...))
	children, err := os.ReadFile("/proc/" + s.PID() + "/task/" + s.PID() + "/children")
	must(t, err)
	pid := strings.TrimSpace(string(children))
	if _, err := strconv.Atoi(pid); err != nil || s.pid != "1" {
		t.Fatalf("the JVM is %q here and %q there", pid, s.pid)
	}

	r := record(t, pid, "--heap", "--heap-interval", "16KiB")
	s.do("leak 20", "references 5")
	checkDump(t, r)
	r.stop()
	harness.Near(t, "the leak", in(r.stacks("java"), "Subject.leak").Sum("live_bytes"), 20*mib, 15)
	harness.Near(t, "the heap", harness.Table(t, r.file, "ledger", "--at", "last").Under("java/heap").Sum("bytes"), 22*mib, 15)
	if leaked := in(r.stacks("jni"), "remember_listener").Sum("live_count"); leaked != 5 {
		t.Errorf("%d references have leaked", leaked)
	}
	if left, _ := filepath.Glob("/proc/" + pid + "/root/tmp/*memcensus*"); len(left) > 0 {
		t.Errorf("left in its /tmp: %v", left)
	}
}

func TestAnotherUserIsToldWhoMayAttach(t *testing.T) {
	testenv.Root(t)
	s := start(t, command(t, defaultJDK(t).java()...))
	dump := harness.Unprivileged(harness.Command(t, "heap", s.pid))
	dump.Dir = harness.Dir(t)
	harness.Says(t, harness.Try(t, dump).Stderr, "run as that user, or as root")
	s.do("gc")
}
