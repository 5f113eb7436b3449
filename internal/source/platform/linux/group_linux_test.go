package linux

import (
	"errors"
	"fmt"
	"io"
	"os/exec"
	"slices"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source"
)

// startShell runs a script in a process group of its own, and returns its input.
func startShell(t *testing.T, script string) (*exec.Cmd, io.Writer) {
	t.Helper()
	shell := exec.Command("sh", "-c", "echo; "+script)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	input, _ := shell.StdinPipe()
	output, _ := shell.StdoutPipe()
	if err := shell.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = syscall.Kill(-shell.Process.Pid, syscall.SIGKILL), shell.Wait() })
	if _, err := output.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	return shell, input
}

func follow(t *testing.T, pid int) *Group {
	t.Helper()
	g, err := NewGroup(Selection{PIDs: []int{pid}}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(g.Close)
	return g
}

// pollUntil returns the first changed process that matches. If there is none, the test times out.
func pollUntil(g *Group, matches func(model.ProcessInfo) bool) model.ProcessInfo {
	for ; ; time.Sleep(time.Millisecond) {
		g.Poll()
		if at := slices.IndexFunc(g.changed, matches); at >= 0 {
			return g.changed[at]
		}
	}
}

func TestExecGivesAProcessANewIdentity(t *testing.T) {
	shell, input := startShell(t, "read line; exec sleep 600")
	g := follow(t, shell.Process.Pid)
	first := g.Running()[0].Proc
	fmt.Fprintln(input)
	second := pollUntil(g, func(p model.ProcessInfo) bool { return p.Name == "sleep" && p.ID != first.ID })
	ended := pollUntil(g, func(p model.ProcessInfo) bool { return p.ID == first.ID && p.Exit != nil })
	if second.PID != first.PID || second.StartTicks != first.StartTicks || !ended.Exit.Exec || len(g.Running()) != 1 {
		t.Errorf("%+v was followed by %+v", ended, second)
	}
}

func TestAChildJoinsAndAnExitGivesItsStatus(t *testing.T) {
	shell, input := startShell(t, "read line; sleep 600 & read line; exit 7")
	g := follow(t, shell.Process.Pid)
	root := g.Running()[0].Proc
	fmt.Fprintln(input)
	if child := pollUntil(g, func(p model.ProcessInfo) bool { return p.Name == "sleep" }); child.Parent != root.ID || child.Root {
		t.Errorf("the child is %+v", child)
	}
	fmt.Fprintln(input)
	ended := pollUntil(g, func(p model.ProcessInfo) bool { return p.ID == root.ID && p.Exit != nil })
	if ended.Exit.Code != model.Known(7) || g.IsOver() {
		t.Errorf("it ended with %+v, and its orphan runs on", ended.Exit)
	}
}

func TestADumpFindsAKnownAllocationAndLetsGoOfTheLock(t *testing.T) {
	const size = 64 << 20
	for _, program := range []string{"head", "dd"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatal(err)
		}
	}
	shell, input := startShell(t, fmt.Sprintf("read line; head -c %d /dev/zero | dd bs=%[1]d iflag=fullblock | sleep 600", size))
	g := follow(t, shell.Process.Pid)
	fmt.Fprintln(input)
	lock := &countingLock{}
	for {
		dump, measured, err := g.Dump(t.Context(), source.DumpRequest{Detail: model.Detailed, Fresh: true}, lock)
		if err != nil || lock.depth != 0 || lock.releases == 0 {
			t.Fatalf("the lock is %+v after %v", lock, err)
		}
		if measured.Total > size+size/8 {
			t.Fatalf("%d processes have %d bytes", len(dump.Processes), measured.Total)
		} else if measured.Total >= size {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

type countingLock struct{ depth, releases int }

func (l *countingLock) Lock()   { l.depth++ }
func (l *countingLock) Unlock() { l.depth, l.releases = l.depth-1, l.releases+1 }

func TestADeathDuringARequestIsNamed(t *testing.T) {
	shell, _ := startShell(t, "read line")
	g := follow(t, shell.Process.Pid)
	proc, broken := g.Running()[0].Proc, errors.New("broken pipe")
	if death, err := g.WatchDeath(t.Context(), proc, "heap dump", func() error { return nil }); death != nil || err != nil {
		t.Errorf("a request that went well gave %v and %v", death, err)
	}
	death, err := g.WatchDeath(t.Context(), proc, "heap dump", func() error {
		_ = shell.Process.Signal(syscall.SIGTERM)
		_ = unix.Waitid(unix.P_PID, proc.PID, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
		return broken
	})
	if !errors.Is(err, broken) || death == nil || death.Error() != "the process died of SIGTERM during the heap dump" {
		t.Errorf("got %v and %v", death, err)
	}
}

func TestFaultsTellWrittenMemoryFromAMappedFile(t *testing.T) {
	const bytes = 64 << 20
	pages := bytes / pageSize
	for name, c := range map[string]struct {
		rise
		least, most int64
	}{
		"written a page at a time":         {rise{bytes: bytes, faults: pages}, bytes, bytes},
		"a file, sixteen pages a fault":    {rise{bytes: bytes, faults: pages / 16}, 0, 0},
		"just enough huge pages":           {rise{bytes: 32 * hugePageSize, faults: 32, hugeFaults: 32}, 32 * hugePageSize, 32 * hugePageSize},
		"a file, beside others' huge ones": {rise{bytes: bytes, faults: pages / 16, hugeFaults: pages}, 0, bytes},
	} {
		if least, most := c.anonymous(); least != c.least || most != c.most {
			t.Errorf("%s: got %d to %d bytes", name, least, most)
		}
	}
}
