package headroom

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Check returns nil only if every limit has room for a cost. path is where the recorder
// puts the file, and empty if there is none.
func Check(pid int, cost Cost, path string) error {
	var files []file
	if cost.Spool != "" {
		files = append(files, fileIn(cost.Spool, pid))
	}
	if dir := filepath.Dir(path); path != "" && dir != cost.Spool {
		files = append(files, fileIn(dir, os.Getpid()))
	}
	return host.check(pid, cost, files)
}

// file is one copy of a heap dump.
type file struct {
	dir    string
	writer int // the pid whose cgroup pays for it
	// inMemory is true on a tmpfs, whose pages cannot be reclaimed without swap.
	inMemory bool
	device   uint64
	free     model.Amount
}

func fileIn(dir string, writer int) file {
	f := file{dir: dir, writer: writer}
	var folder unix.Stat_t
	if unix.Stat(dir, &folder) == nil {
		f.device = folder.Dev
	}
	var stat unix.Statfs_t
	if unix.Statfs(dir, &stat) == nil {
		f.inMemory = uint32(stat.Type) == unix.TMPFS_MAGIC || uint32(stat.Type) == unix.RAMFS_MAGIC
		if stat.Blocks > 0 {
			f.free = model.Known(int64(stat.Bavail) * int64(stat.Bsize)) //nolint:unconvert // its type depends on the processor
		}
	}
	return f
}

func (s system) check(pid int, cost Cost, files []file) error {
	rooms, err := s.rooms(pid)
	return cmp.Or(s.checkRooms(rooms, cost, files), err)
}

func (s system) checkRooms(rooms []room, cost Cost, files []file) error {
	for _, r := range rooms {
		needed := [...]int64{resident: cost.Resident, data: cost.Data, addressSpace: cost.AddressSpace}[r.resource]
		note := ""
		for _, f := range files {
			if r.resource == resident && f.inMemory && s.isWithin(f.writer, r.cgroup) {
				needed += cost.File
				note = fmt.Sprintf(" with the file in %s, which is in memory", f.dir)
			}
		}
		if needed > max(r.bytes, 0) {
			return fmt.Errorf("it may need %s more for %s%s, and %s leaves %s",
				units.Bytes(needed), cost.Cause, note, r.limit, units.Bytes(max(r.bytes, 0)))
		}
	}
	// A full disk fails the program's own writes too.
	taken := map[uint64]int64{}
	for _, f := range files {
		taken[f.device] += cost.File
		if free, known := f.free.Get(); known && taken[f.device] > free {
			return fmt.Errorf("the file may take %s, and %s has %s free", units.Bytes(taken[f.device]), f.dir, units.Bytes(free))
		}
	}
	return nil
}

// isWithin reports whether a process is in a cgroup or below it. All are in the empty one.
func (s system) isWithin(pid int, cgroup string) bool {
	location, _ := s.cgroupOf(pid)
	return cgroup == "" || cgroup == "/" || model.Under(location.Path, cgroup)
}

// Own returns the memory that the tightest limit leaves this process, or 0 if that is unknown.
func Own() (bytes int64) {
	rooms, _ := host.rooms(os.Getpid())
	for _, r := range rooms {
		if bytes == 0 || r.bytes < bytes {
			bytes = max(r.bytes, 1)
		}
	}
	return bytes
}
