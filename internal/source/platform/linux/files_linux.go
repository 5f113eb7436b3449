package linux

import (
	"errors"
	"io"
	"os"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target/live"
)

// files reads /proc with plain system calls and one buffer; os.File would cost
// more than the small files themselves.
type files struct {
	buffer []byte
	name   *[unix.PathMax]byte
	maps   procfs.MapsReader
}

type descriptor int

func open(path string, flags int) (descriptor, error) {
	fd, err := unix.Open(path, flags|unix.O_CLOEXEC, 0)
	return descriptor(fd), err
}

func (d descriptor) Read(p []byte) (int, error) {
	for {
		switch n, err := unix.Read(int(d), p); {
		case errors.Is(err, unix.EINTR):
		case err != nil:
			return 0, err
		case n == 0:
			return 0, io.EOF
		default:
			return n, nil
		}
	}
}

func (d descriptor) close() { _ = unix.Close(int(d)) }

// maxFileBytes bounds a read: a target chooses how long its command line is.
const maxFileBytes = 16 << 20

// read returns a file's text, which is valid until the next call.
func (f *files) read(path string) ([]byte, error) {
	file, err := open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.close()
	for length := 0; ; {
		if length == len(f.buffer) {
			f.buffer = append(f.buffer, make([]byte, max(length, 8<<10))...)
		}
		n, err := file.Read(f.buffer[length:])
		length += n
		if errors.Is(err, io.EOF) || length >= maxFileBytes {
			return f.buffer[:length], nil
		}
		if err != nil {
			return nil, err
		}
	}
}

func (f *files) readStat(dir string) (procfs.Stat, error) {
	text, err := f.read(dir + "/stat")
	if err != nil {
		return procfs.Stat{}, err
	}
	return procfs.ParseStatIn(dir, text)
}

// readMaps appends the mappings of a maps or smaps file to into.
func (f *files) readMaps(path string, into []model.Mapping) ([]model.Mapping, error) {
	file, err := open(path, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer file.close()
	return f.maps.Read(file, into)
}

// listNumbers returns the numeric names in a directory: pids, tids or descriptors.
func (f *files) listNumbers(path string) ([]int, error) {
	dir, err := open(path, unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	return f.listOpen(dir)
}

func (f *files) listOpen(dir descriptor) ([]int, error) {
	if len(f.buffer) == 0 {
		f.buffer = make([]byte, 8<<10)
	}
	var numbers []int
	for {
		n, err := unix.ReadDirent(int(dir), f.buffer)
		if err != nil || n == 0 {
			return numbers, err
		}
		_, _, names := unix.ParseDirent(f.buffer[:n], -1, nil)
		for _, name := range names {
			if number, err := strconv.Atoi(name); err == nil {
				numbers = append(numbers, number)
			}
		}
	}
}

func procDir(pid int) string { return "/proc/" + strconv.Itoa(pid) }

func threadDir(pid, tid int) string { return procDir(pid) + "/task/" + strconv.Itoa(tid) }

func isDenied(err error) bool { return errors.Is(err, os.ErrPermission) }

// fileStatus is what stat says about a file.
type fileStatus struct {
	id       model.FileID
	regular  bool
	unlinked bool
	length   int64
	occupied int64
}

// statFile follows links, as stat does.
func statFile(path string) (fileStatus, error) { return descriptor(unix.AT_FDCWD).stat(path) }

// stat is statFile for a path within a directory.
func (d descriptor) stat(path string) (fileStatus, error) {
	stx, err := live.Statx(int(d), path)
	return fileStatus{
		id:       model.FileID{Device: unix.Mkdev(stx.Dev_major, stx.Dev_minor), Inode: stx.Ino},
		regular:  stx.Mode&unix.S_IFMT == unix.S_IFREG,
		unlinked: stx.Nlink == 0,
		length:   int64(stx.Size),
		occupied: int64(stx.Blocks) * 512,
	}, err
}
