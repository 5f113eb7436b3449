package golang

import (
	"bytes"
	"debug/buildinfo"
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// relabel returns a copy of a program that claims another release.
func relabel(t *testing.T, binary, release string) string {
	info, infoErr := buildinfo.ReadFile(binary)
	data, err := os.ReadFile(binary)
	if err := errors.Join(infoErr, err); err != nil {
		t.Fatal(err)
	}
	relabelled := binary + "-" + release
	data = bytes.ReplaceAll(data, []byte(info.GoVersion), []byte(release+info.GoVersion[len(release):]))
	// A file that this process had open for writing could be busy in a child that is being started.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if err := os.WriteFile(relabelled, data, 0o755); err != nil {
		t.Fatal(err)
	}
	return relabelled
}

func checkKernelsView(t *testing.T, file, reason string) {
	t.Helper()
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, reason)
	ledger := harness.Table(t, file, "ledger")
	if len(ledger.Under("go/heap")) > 0 || ledger.Sum("bytes") < 16*mib {
		t.Errorf("the ledger is %v", ledger)
	}
}

func TestWhatCannotBeReadKeepsTheKernelsViewAndSaysWhy(t *testing.T) {
	t.Parallel()
	binary := build{noCgo: true}.make(t, "plain")
	t.Run("an unknown release", func(t *testing.T) {
		checkKernelsView(t, start(t, relabel(t, binary, "go1.99")).snap(), "it was built with go1.99")
	})
	t.Run("another layout than its release has", func(t *testing.T) {
		checkKernelsView(t, start(t, relabel(t, binary, "go1.22")).snap(), "its counters do not add up")
	})
	t.Run("no permission", func(t *testing.T) {
		testenv.Root(t)
		// With this capability alone, a user sees a process's mappings and not its memory.
		file := harness.Dir(t) + "/snap.census"
		snap := harness.Unprivileged(harness.Command(t, "snap", "-o", file, start(t, binary).PID()))
		snap.SysProcAttr.AmbientCaps = []uintptr{unix.CAP_SYS_PTRACE}
		harness.Run(t, snap)
		checkKernelsView(t, file, "its Go memory is not divided up: reading it takes the permission")
	})
	t.Run("no profiler, stopped and deleted", func(t *testing.T) {
		s := start(t, binary)
		if err := errors.Join(s.Process.Signal(syscall.SIGSTOP), os.Remove(binary)); err != nil {
			t.Fatal(err)
		}
		file := s.snap()
		harness.Near(t, "go/heap", bytesUnder(harness.Table(t, file, "ledger"), "go/heap"), 16*mib, 5)
		harness.Says(t, harness.Memcensus(t, "report", file, "--table", "stacks").Stderr, "the linker turns the profiler off")
		if missing := harness.Table(t, file, "dumps").One(t).Int("missing"); missing != 0 {
			t.Errorf("%d processes count as missing", missing)
		}
		if status, _ := os.ReadFile("/proc/" + s.PID() + "/status"); !strings.Contains(string(status), "T (stopped)") {
			t.Errorf("it is no longer stopped:\n%s", status)
		}
	})
}
