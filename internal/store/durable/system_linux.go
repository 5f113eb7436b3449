package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

func descriptorPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }

// Reopen opens a file again for reading, even if it has no name.
func Reopen(file *os.File) (*os.File, error) { return os.Open(descriptorPath(file)) }

func hasName(file *os.File) bool {
	var status unix.Stat_t
	return unix.Fstat(int(file.Fd()), &status) == nil && status.Nlink > 0
}

func createUnnamed(dir string) (file *os.File, err error) {
	err = inFolder(dir, func(dir string) error {
		file, err = os.OpenFile(dir, os.O_RDWR|unix.O_TMPFILE, 0o600)
		return err
	})
	return file, err
}

// link gives an open file another name. It fails for a file that has lost its last name, and across file systems.
func link(file *os.File, path string) error {
	return unix.Linkat(unix.AT_FDCWD, descriptorPath(file), unix.AT_FDCWD, path, unix.AT_SYMLINK_FOLLOW)
}

// inFolder gives use a name for the folder at an absolute path, which nobody can redirect. It
// refuses a path with a link in it.
func inFolder(path string, use func(dir string) error) error { return walk(path, 0, use) }

// MakeFolder makes what is missing of an absolute path. It refuses one with a link in it.
func MakeFolder(path string, mode fs.FileMode) error {
	return walk(path, mode, func(string) error { return nil })
}

// walk follows a path folder by folder, and calls use with the last. It makes missing ones unless mode is 0.
func walk(path string, mode fs.FileMode, use func(dir string) error) error {
	pin, err := untrusted.Name("/")
	defer func() { pin.Close() }()
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' }) {
		if err != nil {
			break
		}
		parent := pin
		pin, err = enter(parent, name, mode)
		parent.Close()
	}
	if err != nil {
		return &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return use(pin.Path())
}

func enter(parent *untrusted.Pin, name string, mode fs.FileMode) (*untrusted.Pin, error) {
	path := filepath.Join(parent.Path(), name)
	isNew := mode != 0 && os.Mkdir(path, mode) == nil
	pin, err := untrusted.Name(path)
	if err != nil {
		return nil, err
	}
	if !pin.Is(unix.S_IFDIR) {
		pin.Close()
		return nil, errors.New(name + " is no longer a folder")
	}
	// A folder of root's in a user's tree would fail that user's next clean-up.
	if isPrivate := mode&0o077 == 0; isNew && !isPrivate && os.Geteuid() == 0 && pin.Status.Uid == 0 {
		_ = os.Chown(pin.Path(), int(parent.Status.Uid), int(parent.Status.Gid))
	}
	return pin, nil
}

// isInUse reports whether another process has a folder open that is dir, or lies below it.
func isInUse(dir string) bool {
	for _, pid := range procfs.AllPIDs() {
		descriptors, _ := os.ReadDir(procfs.Path(pid, "fd"))
		for _, descriptor := range descriptors {
			link := procfs.Path(pid, "fd/"+descriptor.Name())
			if target, _ := os.Readlink(link); pid == os.Getpid() || !model.Under(target, dir) {
				continue
			}
			if info, err := os.Stat(link); err == nil && info.IsDir() {
				return true
			}
		}
	}
	return false
}
