package coordinator

import (
	"os"
	"runtime"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/model"
)

// cpuCost returns the CPU time that work takes. Wall time would make a busy
// machine look like a large target.
func cpuCost(work func()) time.Duration {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	before := cpuClock(unix.CLOCK_THREAD_CPUTIME_ID)
	work()
	return cpuClock(unix.CLOCK_THREAD_CPUTIME_ID) - before
}

func cpuClock(clock int32) time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(clock, &t)
	return time.Duration(t.Nano())
}

func ownCost() (cpu time.Duration, peakRSS model.Amount) {
	status, _ := os.ReadFile("/proc/self/status")
	return cpuClock(unix.CLOCK_PROCESS_CPUTIME_ID), procfs.ParseStatus(status).HighWaterRSS
}
