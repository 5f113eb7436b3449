package linux

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// Describe implements source.Platform.
func (g *Group) Describe(info *model.Info) {
	var system unix.Utsname
	_ = unix.Uname(&system)
	info.Host, info.Kernel = unix.ByteSliceToString(system.Nodename[:]), unix.ByteSliceToString(system.Release[:])
	info.Privileged, info.PageSize = os.Geteuid() == 0, pageSize
	info.Confined = info.Privileged && !procfs.HasCapability(procfs.SysAdmin)
	if !g.selection.Launched {
		info.Target = g.selection.String()
	}
}

// MachineMemory implements source.Poller.
func (*Group) MachineMemory() int64 {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // it fails only for a bad pointer
	return int64(info.Totalram) * int64(info.Unit)
}

// OwnCost implements source.Poller.
func (*Group) OwnCost() (cpu time.Duration, peakRSS model.Amount) {
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return time.Duration(used.Nano()), procfs.OwnPeakRSS()
}
