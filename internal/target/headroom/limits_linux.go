package headroom

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// resource is what a limit counts.
type resource int

const (
	resident resource = iota
	data
	addressSpace
)

// room is what one limit leaves.
type room struct {
	limit    string // its name, for a person
	resource resource
	bytes    int64
	// cgroup is the cgroup whose limit it is, and empty for any other.
	cgroup string
}

// system reads limits from a root file system.
type system struct{ files fs.FS }

var host = system{os.DirFS("/")}

func (s system) read(name string) string {
	text, _ := fs.ReadFile(s.files, name)
	return string(text)
}

func (s system) of(pid int, name string) string { return s.read(procfs.Path(pid, name)[1:]) }

// cgroupOf returns a process's memory cgroup, and whether its files are in sight.
func (s system) cgroupOf(pid int) (procfs.CgroupLocation, bool) {
	return procfs.LocateCgroup([]byte(s.of(pid, "cgroup")), s.mounts())
}

func (s system) mounts() []procfs.Mount {
	return procfs.ParseMounts([]byte(s.read("proc/self/mountinfo")))
}

// rooms returns what each limit leaves a process. With an error, some are missing.
func (s system) rooms(pid int) (rooms []room, err error) {
	add := func(name string, counts resource, limit model.Amount, used model.Amount) {
		if limit.IsKnown() {
			rooms = append(rooms, room{limit: name, resource: counts, bytes: limit.OrZero() - used.OrZero()})
		}
	}
	limits, status, machine := s.of(pid, "limits"), s.of(pid, "status"), s.read("proc/meminfo")
	add("its limit on data (ulimit -d)", data, valueOf(limits, "Max data size"), valueOf(status, "VmData:"))
	add("its limit on address space (ulimit -v)", addressSpace,
		valueOf(limits, "Max address space"), valueOf(status, "VmSize:"))
	add("the machine", resident, valueOf(machine, "MemAvailable:"), model.Amount{})
	const neverOvercommit = "2"
	if strings.TrimSpace(s.read("proc/sys/vm/overcommit_memory")) == neverOvercommit {
		add("the machine's commit limit", data, valueOf(machine, "CommitLimit:"), valueOf(machine, "Committed_AS:"))
	}

	location, visible := s.cgroupOf(pid)
	if visible {
		hierarchy, _ := fs.Sub(s.files, path.Join(".", location.MountPoint))
		for _, r := range location.Rooms(hierarchy) {
			rooms = append(rooms, room{fmt.Sprintf("%s of the cgroup %s", r.File, r.Path), resident, r.Bytes, r.Path})
		}
	}
	switch {
	case limits == "" || machine == "":
		err = errors.New("its limits cannot be read")
	case !visible && location.Version != 0 && location.Path != "/":
		err = fmt.Errorf("the limit of its cgroup %s cannot be read from here", location.Path)
	}
	return rooms, err
}

// valueOf returns the number that follows a key at the start of a line, in bytes if it is a size.
func valueOf(text, key string) model.Amount {
	for line := range strings.Lines(text) {
		rest, found := strings.CutPrefix(line, key)
		if fields := strings.Fields(rest); found && len(fields) > 0 {
			number, err := strconv.ParseInt(fields[0], 10, 64)
			if err != nil {
				break // it is "unlimited"
			}
			if len(fields) > 1 && fields[1] == "kB" {
				number <<= 10
			}
			return model.Known(number)
		}
	}
	return model.Amount{}
}
