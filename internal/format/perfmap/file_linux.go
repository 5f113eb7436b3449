package perfmap

import (
	"io/fs"
	"os"
	"runtime"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/untrusted"
)

const (
	tmpDir = "/tmp"
	// clockSlack allows for the coarse clocks of files and of processes.
	clockSlack = time.Second
	tick       = 10 * time.Millisecond
)

// Process says how to reach the map of a process.
type Process struct {
	// PID is in our pid namespace, and IsLocal is true if that is the process's too.
	PID     int
	IsLocal bool
	// User is whom it started as.
	User untrusted.User
	// Earliest stands for its start if it has gone.
	Earliest time.Time
}

// folder is the /tmp of a process, and what a map in it must be like to be that process's.
type folder struct {
	pin    *untrusted.Pin // nil for our own /tmp
	reader untrusted.User
	owners []int
	start  time.Time
}

// findFolder returns nil if the folder is out of reach. That of a container stays within reach after its end.
func findFolder(p Process) *folder {
	f := &folder{reader: p.User, owners: []int{0, p.User.UID}, start: p.Earliest}
	if user, err := untrusted.UserOf(p.PID); err == nil {
		f.owners = append(f.owners, user.UID)
	}
	var uptime unix.Timespec
	if stat, err := procfs.ReadStat(p.PID); err == nil && unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) == nil {
		f.start = time.Now().Add(time.Duration(stat.StartTicks)*tick - time.Duration(uptime.Nano()))
	}
	pin, err := untrusted.Find(procfs.Path(p.PID, "root"), tmpDir)
	var ours unix.Stat_t
	switch {
	case err != nil && !p.IsLocal:
		return nil
	case err != nil:
	case unix.Stat(tmpDir, &ours) == nil && ours.Dev == pin.Status.Dev && ours.Ino == pin.Status.Ino:
		pin.Close()
	default:
		f.pin = pin
		runtime.AddCleanup(f, (*untrusted.Pin).Close, pin)
	}
	return f
}

// open returns nil unless the map of a pid is a plain file and no link, belongs to the process's user or to
// root, and was written after a time.
func (f *folder) open(pid int, after time.Time) (*os.File, fs.FileInfo) {
	defer runtime.KeepAlive(f)
	dir := tmpDir
	if f.pin != nil {
		dir = f.pin.Path()
	}
	pin, err := untrusted.Name(dir + "/perf-" + strconv.Itoa(pid) + ".map")
	if err != nil {
		return nil, nil
	}
	defer pin.Close()
	isStale := time.Unix(pin.Status.Mtim.Unix()).Before(after.Add(-clockSlack))
	if isStale || !slices.Contains(f.owners, int(pin.Status.Uid)) {
		return nil, nil
	}
	var file *os.File
	if f.reader.Do(func() (err error) { file, err = pin.Open(); return err }) != nil {
		return nil, nil
	}
	info, err := file.Stat()
	if err != nil {
		file.Close()
		return nil, nil
	}
	return file, info
}
