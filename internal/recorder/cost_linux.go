package recorder

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

func ownCost() (cpu time.Duration, peakRSS model.Amount) {
	status, _ := os.ReadFile("/proc/self/status")
	var used unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_PROCESS_CPUTIME_ID, &used)
	return time.Duration(used.Nano()), procfs.ParseStatus(status).HighWaterRSS
}
