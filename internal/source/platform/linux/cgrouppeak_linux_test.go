package linux

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/memcensus/memcensus/internal/procfs"
)

func TestACgroupsPeakCountsOnlyWhereItIsTheProgramsMemory(t *testing.T) {
	const mib = 1 << 20
	// Before, the program held 10 MiB beside 50 of page cache, and the peak was 70. It still holds 10.
	for name, c := range map[string]struct {
		usage, peak, faulted, want int64
		pids                       string
	}{
		"a spike":                 {60, 260, 200, 210, "7\n"},
		"and the cache grew":      {90, 290, 200, 210, "7\n"},
		"a temporary file":        {60, 260, 1, 10, "7\n"},
		"the cache alone":         {260, 260, 200, 0, "7\n"},
		"below the old peak":      {60, 70, 200, 0, "7\n"},
		"with another program":    {60, 260, 200, 0, "7\n8\n"},
		"with one that is hidden": {60, 260, 200, 0, "7\n0\n"},
	} {
		dir := t.TempDir()
		set := func(usage, peak int64) {
			for file, text := range map[string]string{"memory.current": fmt.Sprintln(usage * mib), "memory.peak": fmt.Sprintln(peak * mib), "cgroup.procs": c.pids} {
				if err := os.WriteFile(filepath.Join(dir, file), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
		}
		cgroup, isOwn := CgroupPeak{Location: procfs.CgroupLocation{Version: 2, MountPoint: dir, Dir: "."}}, func(pid int) bool { return pid == 7 }
		set(60, 70)
		first := cgroup.Look(10*mib, 0, isOwn)
		set(c.usage, c.peak)
		if got := cgroup.Look(10*mib, c.faulted*mib, isOwn); first != 0 || got != c.want*mib {
			t.Errorf("%s: got %d and then %d MiB, want %d", name, first, got/mib, c.want)
		}
	}
}
