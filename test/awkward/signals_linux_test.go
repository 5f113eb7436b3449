package awkward

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestSignalsArePassedOnThoughIgnoredOrBlockedAtTheStart(t *testing.T) {
	const lastSignal = 64
	kept := []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP, syscall.SIGCHLD, syscall.SIGURG, 32, 33}
	for _, state := range []string{"odd", "even"} {
		dir := harness.Dir(t)
		run := []string{harness.Binary(t), "run", "-q", "-o", filepath.Join(dir, "run.census"), "--"}
		all := slices.Concat(inState(state)(t, dir), run, compiled("receiver.c", nil)(t, dir))
		recorder := harness.Start(t, exec.Command(all[0], all[1:]...))
		recorder.Line()
		for s := syscall.Signal(1); s <= lastSignal; s++ {
			if slices.Contains(kept, s) {
				continue
			}
			if err := recorder.Process.Signal(s); err != nil {
				t.Fatal(err)
			}
			if got, want := recorder.Line(), fmt.Sprintf("%d 0", s); got != want {
				t.Fatalf("got %q, want %q", got, want)
			}
		}
		harness.Run(t, exec.Command(testenv.Program(t, "kill"), "-q", "77", "-s", "USR1", recorder.PID()))
		if got := recorder.Line(); got != "10 77" {
			t.Errorf("a queued signal came as %q", got)
		}
	}
}
