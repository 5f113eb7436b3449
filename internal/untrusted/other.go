//go:build !linux

package untrusted

import (
	"os"
	"path/filepath"
	"syscall"
)

// Open opens a plain file below root, without blocking on a FIFO.
func Open(root, path string) (*os.File, error) {
	path = filepath.Join(root, path)
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() {
		return nil, ErrNotPlain
	}
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

// Do calls do. Other users' processes are measured only on Linux.
func (User) Do(do func() error) error { return do() }

// OpenOutput is os.OpenFile.
func OpenOutput(path string, flag int, perm os.FileMode) (*os.File, error) {
	return os.OpenFile(path, flag, perm)
}

// OthersControl is false, since only Linux has a recorder that runs as root.
func OthersControl(string) bool { return false }

// OwnerOnWayTo is root, as whom Do acts anyway.
func OwnerOnWayTo(string) User { return User{} }
