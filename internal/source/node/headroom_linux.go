package node

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strconv"

	"github.com/memcensus/memcensus/internal/format/procfs"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// While it writes a snapshot, a process grows by up to snapshotFactor times its heap.
// That is for small objects; docs/node.md has the measurements.
const (
	snapshotFactor = 12
	snapshotBase   = 32 << 20
)

// CheckHeadroom implements source.HeadroomChecker. It does not enter the process.
func (*Source) CheckHeadroom(proc model.Proc) error {
	status := procfs.Text(proc.PID, "status")
	maps, _ := new(procfs.MapsReader).Read(bytes.NewReader(procfs.Text(proc.PID, "smaps")), nil)
	heap := cmp.Or(findPages(maps).heap, figure(status, "RssAnon:").OrZero())
	needed := snapshotBase + snapshotFactor*heap

	for _, room := range headrooms(proc.PID, status) {
		if room.bytes < needed {
			return fmt.Errorf("a snapshot of its %s heap may take %s more, and %s leaves %s",
				units.Bytes(heap), units.Bytes(needed), room.limit, units.Bytes(max(room.bytes, 0)))
		}
	}
	return nil
}

type headroom struct {
	limit string
	bytes int64
}

// headrooms returns what each limit that is known lets a process grow by.
func headrooms(pid int, status []byte) (rooms []headroom) {
	add := func(name string, limit model.Amount, used int64) {
		if limit.IsKnown() {
			rooms = append(rooms, headroom{name, limit.OrZero() - used})
		}
	}
	mounts, _ := os.ReadFile("/proc/self/mountinfo")
	if location, ok := procfs.LocateCgroup(procfs.Text(pid, "cgroup"), procfs.ParseMounts(mounts)); ok {
		if cgroup := location.Read(os.DirFS(location.MountPoint)); cgroup != nil {
			add("its cgroup's limit", cgroup.Limit, cgroup.Usage.OrZero()-cgroup.Cache.OrZero())
		}
	}
	limits := procfs.Text(pid, "limits")
	add("its limit on data (ulimit -d)", figure(limits, "Max data size"), figure(status, "VmData:").OrZero())
	add("its limit on address space (ulimit -v)", figure(limits, "Max address space"), figure(status, "VmSize:").OrZero())
	machine, _ := os.ReadFile("/proc/meminfo")
	add("the machine", figure(machine, "MemAvailable:"), 0)
	return rooms
}

// figure returns the bytes that follow a key at the start of a line.
func figure(text []byte, key string) model.Amount {
	match := regexp.MustCompile(`(?m)^` + key + `\s+(\d+)( kB)?`).FindSubmatch(text)
	if match == nil {
		return model.Amount{}
	}
	number, err := strconv.ParseInt(string(match[1]), 10, 64)
	if err != nil {
		return model.Amount{}
	}
	if len(match[2]) > 0 {
		number <<= 10
	}
	return model.Known(number)
}
