package quick

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

const mib = harness.MiB

// tolerance is in percent. It has room for the few MiB that any Go program takes.
const tolerance = 10

func TestMain(m *testing.M) { harness.Main(m) }

func TestKnownAllocationsThroughRunSnapReportAndDiff(t *testing.T) {
	dir := harness.Dir(t)
	holder := filepath.Join(dir, "holder")
	build := exec.Command("go", "build", "-o", holder, "./testdata/holder")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	harness.Run(t, build)

	recording := filepath.Join(dir, "run.census")
	run := harness.Start(t, harness.Command(t, "run", "--interval", "100ms", "-o", recording, "--", holder))
	takeAndSnap := func(request, name string) string {
		run.Say(request)
		file := filepath.Join(dir, name)
		harness.Memcensus(t, "snap", run.Line(), "-o", file)
		return file
	}
	before := takeAndSnap("shared 64", "before.census")
	after := takeAndSnap("heap 96", "after.census")
	harness.WaitForDump(t, recording)
	result := run.Finish()

	t.Run("run", func(t *testing.T) {
		if result.Code() != 0 {
			t.Fatalf("it ended with %d: %s", result.Code(), result.Stderr)
		}
		harness.Says(t, result.Stderr, "Peak footprint")
		harness.Near(t, "the peak", harness.Summary(t, recording).Int("peak_footprint"), 160*mib, tolerance)
		harness.CheckSums(t, recording)
	})
	t.Run("snap", func(t *testing.T) {
		ledger := harness.Table(t, after, "ledger")
		harness.Near(t, "shared memory", ledger.Under("shared").Sum("bytes"), 64*mib, 0)
		harness.Near(t, "the Go heap", ledger.Under("go").Sum("bytes"), 96*mib, tolerance)
		harness.CheckSums(t, after)
	})
	t.Run("report", func(t *testing.T) {
		answer := harness.Memcensus(t, "report", recording).Stdout
		harness.Says(t, answer, "holder")
		harness.Says(t, answer, "64.0 MiB")
	})
	t.Run("diff", func(t *testing.T) {
		var changes harness.Rows
		harness.Decode(t, harness.Memcensus(t, "diff", before, after, "--table", "ledger", "--format", "json").Stdout, &changes)
		harness.Near(t, "the growth of the Go heap", changes.Under("go").Sum("change"), 96*mib, tolerance)
		if grown := changes.Under("shared").Sum("change"); grown != 0 {
			t.Errorf("shared memory changed by %d", grown)
		}
	})
}
