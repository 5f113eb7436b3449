package linux

import (
	"os"
	"time"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/helper"
)

// CgroupPeak reads spikes off the peak of a cgroup that holds nothing but one program. That
// shows processes that rise together, and those that stay below an old high-water mark.
type CgroupPeak struct {
	Location procfs.CgroupLocation
	// refused is when it last held another program.
	refused time.Time
	// The values of the last look.
	usage, peak, footprint, hugeFaults int64
}

const recheckPeriod = 10 * time.Second

// Look returns a footprint that was reached since the last look, or 0. faulted is what the
// program's page faults have brought in meanwhile, and isMember says whether a pid is the program's.
func (c *CgroupPeak) Look(footprint, faulted int64, isMember func(pid int) bool) int64 {
	if c.Location.MountPoint == "" || c.peak > 0 && faulted == 0 {
		return 0
	}
	// Most cgroups are shared, and are not worth a look at every poll.
	if c.peak == 0 && (time.Since(c.refused) < recheckPeriod || !c.isOwn(isMember)) {
		return 0
	}
	hierarchy, before := os.DirFS(c.Location.MountPoint), *c
	usage, peak := c.Location.UsageAndPeak(hierarchy)
	c.usage, c.peak, c.footprint = usage.OrZero(), peak.OrZero(), footprint
	if !peak.IsKnown() {
		c.Location = procfs.CgroupLocation{} // Linux 5.19 brought it to version 2
	}
	if before.peak == 0 {
		c.hugeFaults = c.Location.HugeFaults(hierarchy)
	}
	// The kernel charges in batches, so the peak is always a little above.
	if before.peak == 0 || c.peak <= before.peak || c.peak-max(c.usage, before.usage) < fileFaultAllowance {
		return 0
	}
	if !c.isOwn(isMember) {
		return 0
	}
	// The rest of the usage is page cache and the kernel's own, which take no faults to grow.
	notFootprint := max(c.usage-footprint, before.usage-before.footprint)
	gain, faults := c.peak-notFootprint-before.footprint, faulted/pageSize
	c.hugeFaults = c.Location.HugeFaults(hierarchy)
	huge := max(0, min(gain, min(c.hugeFaults-before.hugeFaults, faults)*hugePageSize))
	return before.footprint + huge + rise{bytes: gain - huge, faults: faults}.written()
}

// isOwn forgets the last look if the cgroup holds another program.
func (c *CgroupPeak) isOwn(isMember func(pid int) bool) bool {
	belongs := func(pid int) bool { return pid == os.Getpid() || helper.IsOurs(pid) || isMember(pid) }
	if isMember == nil || c.Location.HoldsOnly(os.DirFS(c.Location.MountPoint), belongs) {
		return true
	}
	*c = CgroupPeak{Location: c.Location, refused: time.Now()}
	return false
}
