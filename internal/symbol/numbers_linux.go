package symbol

import (
	"os"
	"syscall"
)

func fileNumbers(info os.FileInfo) (device, inode uint64) {
	status := info.Sys().(*syscall.Stat_t)
	return uint64(status.Dev), status.Ino //nolint:unconvert // Dev is narrower on some machines
}
