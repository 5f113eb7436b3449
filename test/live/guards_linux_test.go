package live

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/memcensus/memcensus/test/harness"
)

func TestStacksWithoutAGuardMappingAreRecognised(t *testing.T) {
	var major, minor int
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	if _, _ = fmt.Sscanf(string(release), "%d.%d", &major, &minor); major*100+minor < 615 {
		t.Skip("guard pages show in pagemap since Linux 6.15")
	}
	program := harness.Start(t, exec.Command(harness.Workload(t, "innerguards.c")))
	program.Line()
	var s snapshot
	harness.Eventually(t, "the stacks are found", func() bool {
		s = snap(t, program.PID())
		return s.ledger("stacks") >= 16*mib
	})
	harness.Near(t, "stacks", s.ledger("stacks"), 16*mib, 2)
}
