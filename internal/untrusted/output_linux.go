package untrusted

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"golang.org/x/sys/unix"
)

// errPlanted reports an output path at which another user has laid a trap, for all we know.
var errPlanted = errors.New("it is a link or a pipe that another user made")

// OpenOutput is os.OpenFile for a path that our own user gave, in a folder that may be
// another's. Root writes through a link, or into a pipe, only if it made that itself.
func OpenOutput(path string, flag int, perm os.FileMode) (*os.File, error) {
	if os.Geteuid() != 0 {
		return os.OpenFile(path, flag, perm)
	}
	pin, err := Name(path)
	if errors.Is(err, unix.ENOENT) && flag&os.O_CREATE != 0 {
		return os.OpenFile(path, flag|os.O_EXCL, perm)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer pin.Close()
	// Only root makes devices, and it gives a terminal to whoever logs in.
	if (pin.Is(unix.S_IFLNK) || pin.Is(unix.S_IFIFO)) && !isOurs(pin.Status.Uid) {
		return nil, &fs.PathError{Op: "open", Path: path, Err: errPlanted}
	}
	if pin.Is(unix.S_IFLNK) {
		return os.OpenFile(path, flag, perm)
	}
	fd, err := unix.Open(pin.Path(), flag&^os.O_CREATE|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

// OthersControl reports whether we are root, and another user could change what is in a folder.
func OthersControl(dir string) bool {
	var status unix.Stat_t
	return os.Geteuid() == 0 && unix.Stat(dir, &status) == nil && (!isOurs(status.Uid) || status.Mode&0o002 != 0)
}

// OwnerOnWayTo returns the first user other than root who owns a folder or a link on the way to a path, or
// the file itself. That user decides where the path leads, so root should write there only as them.
func OwnerOnWayTo(path string) (owner User) {
	path, _ = filepath.Abs(path)
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		for _, stat := range []func(string, *unix.Stat_t) error{unix.Stat, unix.Lstat} {
			var status unix.Stat_t
			if stat(path, &status) == nil && status.Uid != 0 {
				owner = User{UID: int(status.Uid), GID: int(status.Gid)}
			}
		}
	}
	return owner
}

// isOurs is true of root, and of the user who became root through sudo.
func isOurs(uid uint32) bool {
	return uid == 0 || strconv.FormatUint(uint64(uid), 10) == os.Getenv("SUDO_UID")
}
