package firefox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"testing"

	"github.com/memcensus/memcensus/internal/testenv"
	"github.com/memcensus/memcensus/test/harness"
)

func TestRun(t *testing.T) {
	site := serve(t)
	f := newFirefox(t, site.Origin)
	file := filepath.Join(t.TempDir(), "run.census")
	recorder := f.start(t, harness.Binary(t), "run", "--browser", "--browser-timeout", "15s", "-o", file, "--")
	harness.Eventually(t, "the page has loaded", site.loaded.Load)

	// dump returns the flags that pick a new dump.
	dump := func() []string {
		command := harness.Command(t, "ctl", "--recorder", recorder.PID(), "dump")
		command.Env = f.env
		harness.Run(t, command)
		dumps := harness.Table(t, file, "dumps").Where("trigger", "explicit")
		return []string{"--at", strconv.FormatInt(dumps[len(dumps)-1].Int("dump"), 10)}
	}
	at := dump()
	checkAllocation(t, file, at...)

	// Here Firefox itself gives up on the hung process, and does not say so.
	hung := int(processOf(t, file, "localhost", at...).Int("pid"))
	stop(t, hung)
	at = dump()
	_ = syscall.Kill(hung, syscall.SIGCONT)
	harness.Says(t, harness.Table(t, file, "processes", at...).Where("pid", hung).One(t).Text("missing"), "it is stopped")
	checkAllocation(t, file, at...)

	_ = recorder.Process.Signal(syscall.SIGTERM)
	harness.Says(t, recorder.Wait().Stderr, "Peak footprint")
	harness.CheckSums(t, file)
	f.checkNoFilesLeft(t)
}

// The signal kills a program that has no handler for it.
func TestAProgramThatIsOnlyNamedFirefoxIsNotSignalled(t *testing.T) {
	program, err := os.ReadFile(testenv.Program(t, "cat"))
	impostor := filepath.Join(t.TempDir(), "firefox")
	if err == nil {
		err = os.WriteFile(impostor, program, 0o755)
	}
	if err != nil {
		t.Fatal(err)
	}
	cat := harness.Start(t, exec.Command(impostor))
	_, answer := snap(t, cat.PID())
	harness.Says(t, answer, "does not take requests for memory reports")
	cat.Say("alive")
	if cat.Line() != "alive" {
		t.Error("it did not answer")
	}
}
