package untrusted

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	pinFlags = unix.O_PATH | unix.O_CLOEXEC
	maxLinks = 40 // as in the kernel
)

// kernelFileSystems have regular files that block their reader, or act when read.
var kernelFileSystems = []uint32{
	unix.PROC_SUPER_MAGIC, unix.SYSFS_MAGIC, unix.DEBUGFS_MAGIC, unix.TRACEFS_MAGIC, unix.SECURITYFS_MAGIC,
	unix.CGROUP_SUPER_MAGIC, unix.CGROUP2_SUPER_MAGIC, unix.EFIVARFS_MAGIC,
}

// Pin holds on to a file without opening it, since to open a FIFO or a device can
// block or have effects. What is checked of a Pin stays true of what is then opened.
type Pin struct {
	// Status is as of the pinning.
	Status unix.Stat_t
	fd     int
}

// Find pins the file at path. If root is not empty, path and the links in it are
// resolved as if root were "/".
func Find(root, path string) (*Pin, error) {
	if root == "" {
		return newPin(unix.Open(path, pinFlags, 0))
	}
	top, err := newPin(unix.Open(root, pinFlags|unix.O_DIRECTORY, 0))
	if err != nil {
		return nil, err
	}
	defer top.Close()
	return top.Below(path)
}

// Name pins what has a name: a link, and not where it leads.
func Name(path string) (*Pin, error) { return newPin(unix.Open(path, pinFlags|unix.O_NOFOLLOW, 0)) }

// Open opens a plain file for reading, as Find finds it.
func Open(root, path string) (*os.File, error) {
	pin, err := Find(root, path)
	if err != nil {
		return nil, err
	}
	defer pin.Close()
	return pin.Open()
}

// OpenInode is Open for a file that a process maps, whose path may lead elsewhere by
// now. The device is not compared: overlayfs and btrfs show another in maps.
func OpenInode(root, path string, inode uint64) (*os.File, error) {
	pin, err := Find(root, path)
	if err != nil {
		return nil, err
	}
	defer pin.Close()
	if pin.Status.Ino != inode {
		return nil, unix.ENOENT
	}
	return pin.Open()
}

func newPin(fd int, err error) (*Pin, error) {
	if err != nil {
		return nil, err
	}
	pin := &Pin{fd: fd}
	if err := unix.Fstat(fd, &pin.Status); err != nil {
		pin.Close()
		return nil, err
	}
	return pin, nil
}

// Below pins the file at path as if p were "/".
func (p *Pin) Below(path string) (*Pin, error) {
	fd, err := unix.Openat2(p.fd, path, &unix.OpenHow{Flags: pinFlags, Resolve: unix.RESOLVE_IN_ROOT})
	// Kernels before 5.6 lack the call, some sandboxes deny it, and anyone can make it
	// give up by renaming files.
	if errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EPERM) || errors.Is(err, unix.EAGAIN) {
		return p.walk(path)
	}
	return newPin(fd, err)
}

// walk is Below, a name at a time. The kernel follows no link and no "..".
func (p *Pin) walk(path string) (*Pin, error) {
	trail := []*Pin{p}
	backTo := func(length int) {
		for _, pin := range trail[length:] {
			pin.Close()
		}
		trail = trail[:length]
	}
	defer backTo(1)
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		switch name {
		case "", ".":
			continue
		case "..":
			backTo(max(len(trail)-1, 1))
			continue
		}
		next, err := newPin(unix.Openat(trail[len(trail)-1].fd, name, pinFlags|unix.O_NOFOLLOW, 0))
		if err != nil {
			return nil, err
		}
		if !next.Is(unix.S_IFLNK) {
			trail = append(trail, next)
			continue
		}
		var target [unix.PathMax]byte
		length, err := unix.Readlinkat(next.fd, "", target[:])
		next.Close()
		links++
		if err != nil || links > maxLinks {
			return nil, unix.ELOOP
		}
		if target[0] == '/' {
			backTo(1)
		}
		path = string(target[:length]) + "/" + path
	}
	return newPin(unix.FcntlInt(uintptr(trail[len(trail)-1].fd), unix.F_DUPFD_CLOEXEC, 0))
}

// Is reports whether the file is of a kind, such as unix.S_IFSOCK.
func (p *Pin) Is(kind uint32) bool { return p.Status.Mode&unix.S_IFMT == kind }

// Path returns a name that means this file until Close.
func (p *Pin) Path() string { return "/proc/self/fd/" + strconv.Itoa(p.fd) }

// Open opens the file for reading if it is a plain one.
func (p *Pin) Open() (*os.File, error) {
	var system unix.Statfs_t
	if !p.Is(unix.S_IFREG) ||
		unix.Fstatfs(p.fd, &system) == nil && slices.Contains(kernelFileSystems, uint32(system.Type)) {
		return nil, ErrNotPlain
	}
	// Without O_NONBLOCK, the file's owner could hold us up with a lease.
	fd, err := unix.Open(p.Path(), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.Path()), nil
}

// Close lets go of the file. A nil Pin may be closed.
func (p *Pin) Close() {
	if p != nil {
		_ = unix.Close(p.fd)
		p.fd = -1
	}
}
