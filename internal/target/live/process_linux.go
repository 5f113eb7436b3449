package live

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/target"
	"github.com/memcensus/memcensus/internal/untrusted"
)

// Process is a target.Process that runs on this machine. It is also target.Writable.
type Process struct{ info model.ProcessInfo }

// New returns the process with an identity. It makes no system call.
func New(info model.ProcessInfo) *Process { return &Process{info} }

// Info implements target.Process.
func (p *Process) Info() model.ProcessInfo { return p.info }

// acquire gets something from the folder in /proc of one of the process's threads. Only then does it
// check that the pid still runs the program, so that what it returns is that program's.
// release, unless nil, is for a value that is not returned.
func acquire[T any](p *Process, get func(tid int) (T, error), release func(T)) (T, error) {
	for tid := p.info.PID; ; {
		value, err := get(tid)
		stat, statErr := procfs.ReadStat(p.info.PID)
		runs := statErr == nil && !stat.Dead() && stat.Runs(p.info)
		// A main thread that has left before the others shows nothing.
		needsOtherThread := runs && stat.State == 'Z' && tid == p.info.PID
		if runs && !needsOtherThread && !isGone(err) {
			return value, err
		}
		if err == nil && release != nil {
			release(value)
		}
		threads := []int(nil)
		if needsOtherThread {
			threads = procfs.Threads(p.info.PID)
		}
		if len(threads) < 2 {
			var none T
			return none, exitedUnless(statErr)
		}
		tid = threads[1]
	}
}

// isGone reports whether the kernel has refused a file of /proc because the process is exiting.
func isGone(err error) bool { return errors.Is(err, unix.ESRCH) || errors.Is(err, unix.ENOENT) }

// exitedUnless returns target.ErrExited, unless err has another cause, such as a lack of descriptors.
func exitedUnless(err error) error {
	if err == nil || isGone(err) {
		return target.ErrExited
	}
	return err
}

func closeFile(file *os.File) { _ = file.Close() }

func (p *Process) openFile(name string, flags int) (*os.File, error) {
	return acquire(p, func(tid int) (*os.File, error) { return os.OpenFile(procfs.Path(tid, name), flags, 0) }, closeFile)
}

// Mappings implements target.Process.
func (p *Process) Mappings() ([]model.Mapping, error) { return acquire(p, procfs.ReadMaps, nil) }

// OpenWritable implements target.Writable.
func (p *Process) OpenWritable() (target.WritableMemory, error) {
	file, err := p.openFile("mem", os.O_RDWR)
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Open implements target.Process.
func (p *Process) Open(path string) (*os.File, error) {
	findRoot := func(tid int) (*untrusted.Pin, error) { return untrusted.Find("", procfs.Path(tid, "root")) }
	root, err := acquire(p, findRoot, (*untrusted.Pin).Close)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return untrusted.Open(root.Path(), path)
}

// OpenMapped implements target.Process.
func (p *Process) OpenMapped(mapping *model.Mapping) (*os.File, error) {
	return acquire(p, func(tid int) (*os.File, error) { return OpenMapped(tid, mapping) }, closeFile)
}

// OpenMapped opens the file behind a mapping of whichever program a thread runs. It tries several
// ways, since each needs other rights, and opens nothing before it is known to be that file.
func OpenMapped(tid int, mapping *model.Mapping) (*os.File, error) {
	root := procfs.Path(tid, "root")
	// After a chroot, the kernel prints paths with the root's own in front.
	prefix, _ := os.Readlink(root)
	cause := errors.New("it has been deleted or replaced")
	for _, way := range []struct{ root, path string }{
		{root, mapping.Path},
		{root, strings.TrimPrefix(mapping.Path, prefix)},
		{"", procfs.Path(tid, "exe")},
		{"", procfs.Path(tid, fmt.Sprintf("map_files/%x-%x", mapping.Start, mapping.End()))}, // only for root
	} {
		file, err := untrusted.OpenInode(way.root, way.path, mapping.File.Inode)
		if err == nil {
			return file, nil
		}
		if way.root != "" && errors.Is(err, fs.ErrPermission) {
			cause = err
		}
	}
	return nil, fmt.Errorf("open %s: %w", strings.TrimSuffix(mapping.Path, target.DeletedSuffix), cause)
}

// Executable implements target.Process.
func (p *Process) Executable() (target.Executable, error) {
	return acquire(p, func(tid int) (target.Executable, error) {
		path, err := os.Readlink(procfs.Path(tid, "exe"))
		if err != nil {
			return target.Executable{}, err
		}
		vector, err := procfs.ReadText(tid, "auxv")
		entry := procfs.AuxValue(vector, procfs.AuxEntry)
		if err == nil && entry == 0 {
			err = unix.ESRCH // it is in the middle of an exec
		}
		return target.Executable{Path: strings.TrimSuffix(path, target.DeletedSuffix), Entry: entry}, err
	}, nil)
}

// ExecutableKey implements target.Process. It does not wait for the server of a remote file system.
func (p *Process) ExecutableKey() (target.FileKey, error) {
	if key, err := executableKey(p.info.PID); err == nil {
		return key, nil
	}
	return acquire(p, executableKey, nil)
}

func executableKey(tid int) (target.FileKey, error) {
	file, fileErr := Statx(unix.AT_FDCWD, procfs.Path(tid, "exe"))
	process, processErr := Statx(unix.AT_FDCWD, procfs.Path(tid, ""))
	return target.FileKey{
		FileID:  model.FileID{Device: unix.Mkdev(file.Dev_major, file.Dev_minor), Inode: file.Ino},
		Changed: time.Unix(file.Ctime.Sec, int64(file.Ctime.Nsec)).UnixNano(),
		UID:     process.Uid,
	}, errors.Join(fileErr, processErr)
}

// OpenExecutable implements target.Process. The kernel runs only plain files, so there is nothing to
// check before the file is opened. Without O_NONBLOCK, its owner could hold us up with a lease.
func (p *Process) OpenExecutable() (*os.File, error) {
	return p.openFile("exe", os.O_RDONLY|unix.O_NONBLOCK)
}

// OpenExecutableUnchecked opens the executable of whichever program has the pid, for a target.Cache.
func (p *Process) OpenExecutableUnchecked() (target.File, error) {
	fd, err := unix.Open(procfs.Path(p.info.PID, "exe"), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	return descriptor(fd), err
}

// descriptor is an open plain file. An os.File would cost more than the few reads that it serves.
type descriptor int

func (d descriptor) ReadAt(into []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(d), into, offset)
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return max(n, 0), err
}

func (d descriptor) Close() error { return unix.Close(int(d)) }
