package live

import (
	"errors"

	"golang.org/x/sys/unix"
)

// Statx describes the file at a path within a directory, without waiting for the server of a network
// file system. Where statx is missing or refused it asks fstatat, which may wait.
func Statx(dir int, path string) (status unix.Statx_t, err error) {
	const wanted = unix.STATX_BASIC_STATS
	err = unix.Statx(dir, path, unix.AT_STATX_DONT_SYNC|unix.AT_NO_AUTOMOUNT, wanted, &status)
	// Seccomp filters answer with either of the first two. gVisor does not know all the flags.
	if !errors.Is(err, unix.ENOSYS) && !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EINVAL) {
		return status, err
	}
	var old unix.Stat_t
	err = unix.Fstatat(dir, path, &old, 0)
	changed, nanoseconds := old.Ctim.Unix()
	//nolint:unconvert // the types differ between processors
	return unix.Statx_t{
		Dev_major: unix.Major(uint64(old.Dev)), Dev_minor: unix.Minor(uint64(old.Dev)), Ino: old.Ino,
		Mode: uint16(old.Mode), Nlink: uint32(old.Nlink), Uid: old.Uid,
		Size: uint64(old.Size), Blocks: uint64(old.Blocks),
		Ctime: unix.StatxTimestamp{Sec: changed, Nsec: uint32(nanoseconds)},
	}, err
}
