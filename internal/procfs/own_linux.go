package procfs

import (
	"os"
	"syscall"

	"github.com/memcensus/memcensus/internal/model"
)

// OwnPeakRSS returns the highest RSS that this process has had.
func OwnPeakRSS() model.Amount {
	if peak := ParseStatus(Text(os.Getpid(), "status")).HighWaterRSS; peak.IsKnown() {
		return peak
	}
	// gVisor has only this one, which includes the programs that the process ran before.
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return model.Amount{}
	}
	return model.Known(int64(usage.Maxrss) << 10) //nolint:unconvert // 32 bits on some machines
}
