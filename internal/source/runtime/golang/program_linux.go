package golang

import (
	"errors"
	"io"
	"os"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/symbol/gotable"
)

// program is what the processes of one Go executable have in common.
type program struct {
	// Either is set.
	*executable
	unsupported error

	mutex     sync.Mutex
	landmarks *landmarks
	profiler  *profilerVariables // nil until it has been looked for
	module    *model.Module
	frames    map[uint64]*model.Frame
	users     int
}

// programKey tells executables apart. It includes the user, since landmarks are
// learned from a process, and one user's must not mislead about another's.
type programKey struct {
	device, inode uint64
	changed       unix.StatxTimestamp
	user          uint32
}

func keyOf(dir string) (programKey, error) {
	var file, process unix.Statx_t
	err := errors.Join(
		unix.Statx(unix.AT_FDCWD, dir+"/exe", unix.AT_STATX_DONT_SYNC, unix.STATX_INO|unix.STATX_CTIME, &file),
		unix.Statx(unix.AT_FDCWD, dir, 0, unix.STATX_UID, &process))
	return programKey{unix.Mkdev(file.Dev_major, file.Dev_minor), file.Ino, file.Ctime, process.Uid}, err
}

// procFile is a file under /proc/PID. An os.File would cost more than most reads.
type procFile int

// openProcFile does not wait for the owner of an executable to give up a lease.
func openProcFile(path string) (procFile, error) {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ESRCH) {
		err = errExited
	}
	return procFile(fd), err
}

func (f procFile) ReadAt(into []byte, offset int64) (int, error) {
	n, err := unix.Pread(int(f), into, offset)
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return max(n, 0), err
}

func (f procFile) close() { _ = unix.Close(int(f)) }

// readProgram returns nil if the process does not run a Go program.
func readProgram(dir string) (*program, error) {
	file, err := openProcFile(dir + "/exe")
	if err != nil {
		return nil, err
	}
	defer file.close()
	e, unsupported := readExecutable(file)
	if e == nil && unsupported == nil {
		return nil, nil
	}
	return &program{executable: e, unsupported: unsupported}, nil
}

// use counts the processes of the program. The names of its frames go with the last.
func (p *program) use(change int) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.users += change
	if p.users == 0 {
		p.frames = nil
	}
}

func (p *program) locate(m memory, bias uint64) (_ *landmarks, err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.landmarks == nil {
		p.landmarks, err = locate(m, p.executable, bias)
	}
	return p.landmarks, err
}

// readProfile names new frames from the file, which leaves the target's own copy
// of the table untouched.
func (p *program) readProfile(dir string, v *view, reader *profileReader) (model.Profile, error) {
	file, err := openProcFile(dir + "/exe")
	if err != nil {
		return model.Profile{}, err
	}
	defer file.close()
	image := p.image(file)
	table := gotable.New(image, v.table)
	if table == nil {
		return model.Profile{}, errNoProfiler
	}

	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.profiler == nil {
		path, _ := os.Readlink(dir + "/exe")
		p.module = &model.Module{Path: strings.TrimSuffix(path, " (deleted)"), BuildID: p.buildID}
		p.profiler = &profilerVariables{}
		if found, ok := findProfiler(p.machine, image, table, v.landmarks); ok {
			p.profiler = &found
		}
	}
	if *p.profiler == (profilerVariables{}) {
		return model.Profile{}, errNoProfiler
	}
	return reader.read(v, *p.profiler, func(address uint64) *model.Frame { return p.frame(table, address) })
}

func (p *program) frame(table *gotable.Table, address uint64) *model.Frame {
	if frame := p.frames[address]; frame != nil {
		return frame
	}
	frame := &model.Frame{Address: address}
	if line, ok := table.Line(address); ok {
		frame.Module, frame.Lines = p.module, []model.Line{line}
	}
	if p.frames == nil {
		p.frames = map[uint64]*model.Frame{}
	}
	p.frames[address] = frame
	return frame
}
