package kernel

import (
	"os"

	"github.com/memcensus/memcensus/internal/format/procfs"
)

// CgroupPeak reads spikes off the peak of a cgroup that holds nothing but one program. That
// shows processes that rise together, and those that stay below an old high-water mark.
type CgroupPeak struct {
	Location procfs.CgroupLocation
	// The figures of the last look.
	usage, peak, footprint int64
}

// Look returns a footprint that was reached since the last look, or 0. faulted is what the
// program's page faults have brought in meanwhile, and isOwn says whether a pid is the program's.
func (c *CgroupPeak) Look(footprint, faulted int64, isOwn func(pid int) bool) int64 {
	if c.Location.MountPoint == "" || c.peak > 0 && faulted < leastRise {
		return 0
	}
	hierarchy, before := os.DirFS(c.Location.MountPoint), *c
	usage, peak := c.Location.UsageAndPeak(hierarchy)
	if c.usage, c.peak, c.footprint = usage.OrZero(), peak.OrZero(), footprint; !peak.IsKnown() {
		c.Location = procfs.CgroupLocation{} // Linux 5.19 brought it to version 2
	}
	// The kernel charges in batches, so the peak is always a little above.
	if before.peak == 0 || c.peak <= before.peak || c.peak-max(c.usage, before.usage) < fileFaultAllowance {
		return 0
	}
	if isOwn != nil && !c.Location.HoldsOnly(hierarchy, func(pid int) bool { return pid == os.Getpid() || isHelper(pid) || isOwn(pid) }) {
		return 0
	}
	// The rest of the usage is page cache and the kernel's own, which take no faults to grow.
	rest := max(c.usage-footprint, before.usage-before.footprint)
	return before.footprint + rise{bytes: c.peak - rest - before.footprint, faults: faulted / pageSize}.written()
}
