package debuginfod

import (
	"io/fs"
	"syscall"
	"time"
)

// lastUse returns when a file was last read, or fallback if the system does not say.
func lastUse(info fs.FileInfo, fallback time.Time) time.Time {
	if status, ok := info.Sys().(*syscall.Stat_t); ok {
		return time.Unix(status.Atim.Unix())
	}
	return fallback
}
