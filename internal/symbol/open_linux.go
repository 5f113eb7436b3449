package symbol

import (
	"errors"
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// openRegular opens a regular file. If root is not empty, path and the links in
// it are resolved as if root were "/".
//
// Merely opening a FIFO or a device can block or have effects, so the file is
// pinned without being opened, examined, and only then opened through the pin.
func openRegular(root, path string) (*os.File, error) {
	pin, err := pinPath(root, path)
	if err != nil {
		return nil, err
	}
	defer unix.Close(pin)
	var status unix.Stat_t
	if err := unix.Fstat(pin, &status); err != nil {
		return nil, err
	}
	// Files of the kernel that block their reader, such as kmsg, have size 0.
	if status.Mode&unix.S_IFMT != unix.S_IFREG || status.Size == 0 {
		return nil, errNotRegular
	}
	// Without O_NONBLOCK, the file's owner could hold us up with a lease.
	return os.OpenFile("/proc/self/fd/"+strconv.Itoa(pin), os.O_RDONLY|unix.O_NONBLOCK, 0)
}

func pinPath(root, path string) (int, error) {
	const flags = unix.O_PATH | unix.O_CLOEXEC
	if root == "" {
		return unix.Open(path, flags, 0)
	}
	directory, err := unix.Open(root, flags|unix.O_DIRECTORY, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(directory)
	pin, err := unix.Openat2(directory, path, &unix.OpenHow{Flags: flags, Resolve: unix.RESOLVE_IN_ROOT})
	// Kernels before 5.6 lack the call, some sandboxes deny it, and a concurrent
	// rename makes it give up.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) {
		return unix.Open(root+"/"+path, flags, 0)
	}
	return pin, err
}

func fileNumbers(info os.FileInfo) (device, inode uint64) {
	status := info.Sys().(*syscall.Stat_t)
	return uint64(status.Dev), status.Ino //nolint:unconvert // Dev is narrower on some machines
}
