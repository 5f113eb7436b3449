//go:build !linux

package symbol

import (
	"os"
)

// fileNumbers returns no device and no inode. They matter for live processes, so here size and time must do.
func fileNumbers(os.FileInfo) (device, inode uint64) { return 0, 0 }
