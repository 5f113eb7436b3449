package headroom

import (
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/procfs"
)

const (
	// spareThreads leaves the program one, beside the one that it starts for us.
	spareThreads = 2
	// threadBytes is for a stack, and threadTouchedBytes for what a listener uses of it and of malloc.
	threadBytes, threadTouchedBytes = 10 << 20, 2 << 20
)

// CheckThread returns an error if a process is known to have no room for a thread that opens
// some descriptors. Node and HotSpot end at once if they cannot start their listener.
func CheckThread(pid, descriptors int) error {
	if err := host.checkThread(pid, descriptors); err != nil {
		return fmt.Errorf("%w; it would die of that, so raise the limit", err)
	}
	return nil
}

func (s system) checkThread(pid, descriptors int) error {
	limits := s.of(pid, "limits")
	open, _ := fs.ReadDir(s.files, procfs.Path(pid, "fd")[1:])
	if most, known := valueOf(limits, "Max open files").Get(); known && int64(len(open)+descriptors) > most {
		return fmt.Errorf("it must open %d descriptors for us, and has %d of its %d open (ulimit -n)",
			descriptors, len(open), most)
	}
	user := valueOf(s.of(pid, "status"), "Uid:").OrZero()
	most, known := valueOf(limits, "Max processes").Get()
	if known && user != 0 && s.hasMoreThreads(user, most-spareThreads) {
		return fmt.Errorf("it must start a thread for us, and its user is at the limit of %d (ulimit -u)", most)
	}
	if location, ok := procfs.LocatePIDsCgroup([]byte(s.of(pid, "cgroup")), s.mounts()); ok {
		for dir, name := range location.Ancestry() {
			read := func(file string) string { return s.read(path.Join(".", location.MountPoint, dir, file)) }
			most, known := valueOf(read("pids.max"), "").Get()
			if known && valueOf(read("pids.current"), "").OrZero()+spareThreads > most {
				return fmt.Errorf("it must start a thread for us, and the cgroup %s is at its pids.max of %d", name, most)
			}
		}
	}
	rooms, _ := s.rooms(pid)
	cost := Cost{Resident: threadTouchedBytes, Data: threadBytes, AddressSpace: threadBytes,
		Cause: "a thread that it must start for us"}
	return s.checkRooms(rooms, cost, nil)
}

// hasMoreThreads reports whether a user has more threads than a number.
func (s system) hasMoreThreads(user, number int64) bool {
	_, all, _ := strings.Cut(s.read("proc/loadavg"), "/")
	if total, known := valueOf(all, "").Get(); known && total <= number {
		return false
	}
	entries, _ := fs.ReadDir(s.files, "proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			if status := s.of(pid, "status"); valueOf(status, "Uid:").OrZero() == user {
				number -= valueOf(status, "Threads:").OrZero()
			}
		}
	}
	return number < 0
}
