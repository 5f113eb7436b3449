//go:build !linux

package symbol

import (
	"os"
	"path/filepath"
	"syscall"
)

// openRegular opens a regular file below root, without blocking on a FIFO.
func openRegular(root, path string) (*os.File, error) {
	path = filepath.Join(root, path)
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, errNotRegular
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// fileNumbers matter for the files of live processes. Here size and time must do.
func fileNumbers(os.FileInfo) (device, inode uint64) { return 0, 0 }
