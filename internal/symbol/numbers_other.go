//go:build !linux

package symbol

import (
	"os"
)

// fileNumbers matter for the files of live processes. Here size and time must do.
func fileNumbers(os.FileInfo) (device, inode uint64) { return 0, 0 }
