//go:build linux && amd64

package heap

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

// halt kills or suspends a recorder, and returns once each of its threads has felt it.
func halt(t *testing.T, recorder *harness.Program, signal syscall.Signal) {
	must(t, recorder.Process.Signal(signal))
	harness.Eventually(t, "the recorder has halted", func() bool {
		threads, _ := filepath.Glob(procfs.Path(recorder.Process.Pid, "task/*"))
		for _, thread := range threads {
			tid, _ := strconv.Atoi(filepath.Base(thread))
			if stat, err := procfs.ReadStat(tid); err == nil && stat.State != 'T' && !stat.Dead() {
				return false
			}
		}
		return true
	})
}

func TestNoRequestWaitsForARecorderThatIsDeadOrSuspended(t *testing.T) {
	program := compile(t, "gcc", "fork_server.c")
	launched := func(t *testing.T) (server, watcher *harness.Program) {
		command, _ := recorder(t, nil, program)
		server = harness.Start(t, command)
		server.Line()
		return server, server
	}
	attached := func(t *testing.T) (server, watcher *harness.Program) {
		testenv.Root(t)
		server = harness.Start(t, exec.Command(program))
		server.Line()
		file := filepath.Join(harness.Dir(t), "heap.census")
		watcher = harness.Start(t, harness.Command(t, "record", "--heap", "-o", file, server.PID()))
		harness.Eventually(t, "the shim records", func() bool {
			server.Say("")
			server.Line()
			result := harness.Try(t, harness.Command(t, "report", file, "--table", "stacks", "--at", "last", "--format", "csv"))
			return strings.Contains(result.Stdout, "answer_request")
		})
		return server, watcher
	}
	for way, start := range map[string]func(*testing.T) (_, _ *harness.Program){"run": launched, "record": attached} {
		for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
			t.Run(way+" "+signal.String(), func(t *testing.T) {
				server, watcher := start(t)
				halt(t, watcher, signal)
				// The requests write more than the buffer holds. Giving up on it would take 2,000 naps of 1 ms.
				server.Say("")
				var milliseconds, sleeps int
				_, err := fmt.Sscan(server.Line(), &milliseconds, &sleeps)
				must(t, err)
				if milliseconds > 200 || sleeps > 200 {
					t.Errorf("a request took %d ms of CPU time, or slept %d times", milliseconds, sleeps)
				}
			})
		}
	}
}
