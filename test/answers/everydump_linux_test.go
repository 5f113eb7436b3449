package answers

import (
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestAWorkerThatIsLargeInOneSmallDumpBreaksItsBudget(t *testing.T) {
	file := filepath.Join(t.TempDir(), "hidden.census")
	program := harness.Start(t, harness.Command(t, "run", "-q", "-o", file, "--interval", "20ms", "--", harness.Workload(t, "hiddenworker.c")))
	s := stepper{program, t, file}
	s.Line()
	harness.WaitForDump(t, file)
	harness.Eventually(t, "the recording is long", func() bool { return len(harness.Table(t, file, "dumps")) > 200 })
	s.do("lend")
	harness.Memcensus(t, "ctl", "--recorder", s.PID(), "dump", "--detail", "light")
	s.do("take back")
	harness.Memcensus(t, "ctl", "--recorder", s.PID(), "dump", "--detail", "light")
	s.end()

	limit := func(size string) string {
		return writeFile(t, "worker.toml", "[[budget]]\nprocess = \"worker\"\nmax-peak = \""+size+"\"\n")
	}
	harness.Near(t, "the worker's peak", budgets(t, 3, file, "--budget", limit("10M")).One(t).Int("measured"), 30*mib, 5)
	check(t, 0, file, "--budget", limit("40M"))
	harness.Says(t, check(t, 2, file, "--budget", limit("10M"), "--every-dump").Stderr, "leave it out")
}
