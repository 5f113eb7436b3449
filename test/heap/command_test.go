//go:build linux && amd64

package heap

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

var everyAllocation = []string{"--heap-interval", "0"}

// recorder returns `memcensus run --heap` for a command, and the file that it writes.
func recorder(t *testing.T, flags []string, command ...string) (*exec.Cmd, string) {
	t.Helper()
	file := filepath.Join(harness.Dir(t), "heap.census")
	return harness.Command(t, slices.Concat([]string{"run", "--heap", "-o", file}, flags, []string{"--"}, command)...), file
}

// stacksAtLast returns the final rows of the malloc heap.
func stacksAtLast(t *testing.T, file string) harness.Rows {
	t.Helper()
	return harness.Table(t, file, "stacks", "--at", "last").Where("heap", "malloc")
}

// through returns the rows that have a function whose name contains text.
func through(rows harness.Rows, text string) harness.Rows {
	return slices.DeleteFunc(slices.Clone(rows), func(row harness.Row) bool {
		frames, _ := row["frames"].([]any)
		return !slices.ContainsFunc(frames, func(name any) bool { return strings.Contains(name.(string), text) })
	})
}

func TestKilledCommandLeavesItsProfileInTheFile(t *testing.T) {
	command, file := recorder(t, everyAllocation, compile(t, "gcc", "endings.c"), "kill")
	harness.Try(t, command)
	for _, at := range []string{"peak", "last"} {
		row := through(harness.Table(t, file, "stacks", "--at", at), "leak").One(t)
		if row.Int("live_bytes") != 1000*16384 || row.Int("total_count") != 1000 || row["sampled"] != false {
			t.Errorf("at %s: %v", at, row)
		}
	}
}

func TestOrdinaryUserProfilesAWholeTree(t *testing.T) {
	command, file := recorder(t, everyAllocation, "sh", "-c", `"$0" fork; "$0" exec`, compile(t, "gcc", "family.c"))
	harness.Run(t, harness.Unprivileged(command))
	children := through(stacksAtLast(t, file), "in_child")
	if len(children) != 2 || children.Sum("live_bytes") != 200000 || children[0].Int("proc") == children[1].Int("proc") {
		t.Errorf("the two children have %v", children)
	}
}

func TestLedgerExplainsWhatIsNotLiveHeap(t *testing.T) {
	for name, run := range map[string]struct {
		flags   []string
		percent float64
	}{"exact": {everyAllocation, 3}, "sampled": {[]string{"--heap-interval", "4K"}, 10}} {
		t.Run(name, func(t *testing.T) {
			command, file := recorder(t, run.flags, compile(t, "gcc", "beyond_live.c"), "wait")
			program := harness.Start(t, command)
			program.Line()
			harness.Memcensus(t, "ctl", "--recorder", program.PID(), "dump")
			program.Say("")
			program.Wait()

			at := harness.Table(t, file, "dumps").Where("trigger", "explicit").One(t).Int("dump")
			ledger := harness.Table(t, file, "ledger", "--at", "all").Where("dump", int(at))
			// The block of 8 MiB has a mapping of its own, which the ledger may list apart.
			live := slices.DeleteFunc(slices.Clone(ledger), func(r harness.Row) bool { return !strings.HasSuffix(r.Text("path"), "malloc/live") })
			harness.Near(t, "the live heap", live.Sum("bytes"), 24*harness.MiB, run.percent)
			harness.Near(t, "free but resident", ledger.Under("malloc/free").Sum("bytes"), 49*harness.MiB, run.percent)
			harness.Near(t, "the program's mappings", ledger.Under("mmap/beyond_live/map_and_touch").Sum("bytes"), 16*harness.MiB, 0)
			if overhead := ledger.Under("malloc/(observer overhead)").Sum("bytes"); overhead <= 0 || overhead > 3*harness.MiB {
				t.Errorf("the shim is said to take %d bytes", overhead)
			}
			harness.CheckSums(t, file)
		})
	}
}

func TestFileSizeFollowsStacksNotAllocations(t *testing.T) {
	command, file := recorder(t, everyAllocation, compileChurn(t), "2", "1500000")
	harness.Run(t, command)
	if count := through(stacksAtLast(t, file), "work").Sum("total_count"); count < 3000000 {
		t.Errorf("the file has %d allocations, want 3 million", count)
	}
	info, err := os.Stat(file)
	must(t, err)
	if info.Size() > harness.MiB {
		t.Errorf("the file has %d bytes", info.Size())
	}
}

func TestTargetCarriesOnWithoutTheRecorder(t *testing.T) {
	churn := compileChurn(t)
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "stalled": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The shell has its buffer before the signal, and churn has to make one after it.
			script := `echo; read _; i=0; while [ $i -lt 3000 ]; do i=$((i+1)); eval "v$i=x"; done; "$0" 1 50000`
			command, file := recorder(t, []string{"--heap-interval", "0", "--heap-buffer", "64K"}, "sh", "-c", script, churn)
			program := harness.Start(t, command)
			program.Line()
			must(t, program.Process.Signal(signal))
			harness.Eventually(t, "the signal has arrived", func() bool {
				status, _ := os.ReadFile("/proc/" + program.PID() + "/stat")
				return strings.Contains(string(status), ") T ") || strings.Contains(string(status), ") Z ")
			})
			program.Say("")
			harness.Says(t, program.Line(), "calls=50000 ")
			if signal == syscall.SIGSTOP {
				must(t, program.Process.Signal(syscall.SIGCONT))
				harness.Says(t, program.Wait().Stderr, "heap events were lost")
				if len(through(stacksAtLast(t, file), "allocate")) == 0 {
					t.Error("what did fit in the buffer is lost too")
				}
			}
		})
	}
}

func TestCtlStartsAndStopsTracking(t *testing.T) {
	command, file := recorder(t, append(everyAllocation, "--heap-paused"), compile(t, "gcc", "steps.c"))
	program := harness.Start(t, command)
	for _, step := range [][][2]string{
		{{"stop", "not running"}, {"start", "started"}, {"start", "already running"}},
		{{"stop", "stopped"}},
		nil,
	} {
		program.Line()
		for _, call := range step {
			result := harness.Try(t, harness.Command(t, "ctl", "--recorder", program.PID(), "track", call[0]))
			harness.Says(t, result.Stdout+result.Stderr, call[1])
		}
		program.Say("")
	}
	program.Wait()
	if rows := stacksAtLast(t, file); rows.Sum("total_count") != 200 || through(rows, "second").Sum("live_count") != 199 {
		t.Errorf("got %v", rows)
	}
	if events := harness.Table(t, file, "events").Where("kind", "track"); len(events) != 2 || events[0]["name"] != "started" || events[1]["name"] != "stopped" {
		t.Errorf("the timeline has %v", events)
	}
	if missing := harness.Table(t, file, "processes", "--at", "last").One(t)["missing"]; missing != nil {
		t.Errorf("a pause counts as missing: %v", missing)
	}
	harness.Says(t, harness.Memcensus(t, "report", file, "--table", "stacks", "--at", "last").Stderr, "allocation tracking is off")
	harness.Says(t, harness.Memcensus(t, "report", file, "--heap-name", "java").Stdout, `no heap named "java" here`)
}

func TestStaticCommandIsNamedInTheAnswer(t *testing.T) {
	command, file := recorder(t, nil, compile(t, "gcc", "endings.c", "-static"))
	harness.Says(t, harness.Run(t, command).Stderr, "linked statically")
	harness.Says(t, harness.Memcensus(t, "report", file).Stdout, "linked statically")
	harness.Says(t, harness.Memcensus(t, "report", file, "--table", "stacks").Stderr, "linked statically")
}
