package procfs

import (
	"bytes"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// CgroupLocation says where the files of a memory cgroup are.
type CgroupLocation struct {
	Version    int
	Path       string // as /proc/PID/cgroup prints it
	MountPoint string
	Dir        string // relative to MountPoint
}

// LocateCgroup finds a process's memory cgroup from the text of its
// /proc/PID/cgroup and our own mounts.
func LocateCgroup(membership []byte, mounts []Mount) (CgroupLocation, bool) {
	return locateCgroup("memory", membership, mounts)
}

// LocatePIDsCgroup is LocateCgroup for the cgroup that limits the number of threads.
func LocatePIDsCgroup(membership []byte, mounts []Mount) (CgroupLocation, bool) {
	return locateCgroup("pids", membership, mounts)
}

func locateCgroup(controller string, membership []byte, mounts []Mount) (CgroupLocation, bool) {
	var location CgroupLocation
	for line := range strings.Lines(string(membership)) {
		fields := strings.SplitN(strings.TrimRight(line, "\r\n"), ":", 3)
		switch {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), controller):
			location = CgroupLocation{Version: 1, Path: fields[2]}
		case fields[0] == "0" && location.Version == 0:
			// With both versions mounted, the controller belongs to version 1.
			location = CgroupLocation{Version: 2, Path: fields[2]}
		}
	}
	return location.in(controller, mounts)
}

// LocateCgroupPath finds a cgroup given by its directory, or by its path within
// the hierarchy that accounts for memory.
func LocateCgroupPath(name string, mounts []Mount) (CgroupLocation, bool) {
	name = path.Clean("/" + name)
	for _, mount := range mounts {
		if version := cgroupVersion("memory", mount); version != 0 && model.Under(name, mount.Point) {
			location := CgroupLocation{Version: version, Path: path.Join(mount.Root, name[len(mount.Point):])}
			return location.in("memory", []Mount{mount})
		}
	}
	if location, ok := (CgroupLocation{Version: 1, Path: name}).in("memory", mounts); ok {
		return location, true
	}
	return CgroupLocation{Version: 2, Path: name}.in("memory", mounts)
}

func cgroupVersion(controller string, mount Mount) int {
	switch {
	case mount.Type == "cgroup2":
		return 2
	case mount.Type == "cgroup" && slices.Contains(mount.Options, controller):
		return 1
	}
	return 0
}

func (l CgroupLocation) in(controller string, mounts []Mount) (CgroupLocation, bool) {
	for _, mount := range mounts {
		// A container may have only its own part of the hierarchy mounted.
		root := strings.TrimSuffix(mount.Root, "/")
		if l.Version != 0 && cgroupVersion(controller, mount) == l.Version && model.Under(l.Path, root) {
			l.MountPoint, l.Dir = mount.Point, path.Join(".", l.Path[len(root):])
			return l, fs.ValidPath(l.Dir)
		}
	}
	return l, false
}

// Ancestry yields the Dir and the Path of the cgroup, and then those of each visible ancestor.
func (l CgroupLocation) Ancestry() iter.Seq2[string, string] {
	return func(yield func(dir, name string) bool) {
		for dir, name := l.Dir, l.Path; yield(dir, name) && dir != "."; {
			dir, name = path.Dir(dir), path.Dir(name)
		}
	}
}

// readIn returns the content of a cgroup's file, or nothing if it cannot be read.
func readIn(hierarchy fs.FS, dir, name string) []byte {
	text, _ := fs.ReadFile(hierarchy, path.Join(dir, name))
	return text
}

// charged returns the cgroup that bears this one's memory. In version 2 that is an
// ancestor, if the parent has not handed the controller down.
func (l CgroupLocation) charged(hierarchy fs.FS) CgroupLocation {
	has := func(name string) bool {
		_, err := fs.Stat(hierarchy, path.Join(l.Dir, name))
		return err == nil
	}
	// One that was removed lacks both files, and its parent's counters are not its own.
	for l.Version == 2 && l.Dir != "." && !has("memory.current") && has("cgroup.procs") {
		l.Dir, l.Path = path.Dir(l.Dir), path.Dir(l.Path)
	}
	return l
}

// OOMKills counts the OOM kills in the cgroup and all below it. Version 1 and the mount option
// memory_localevents count a kill only where the victim was.
func (l CgroupLocation) OOMKills(hierarchy fs.FS) model.Amount {
	count := func(dir, name string) model.Amount { return keyed(readIn(hierarchy, dir, name), "oom_kill") }
	whole, local := "memory.events", "memory.events.local"
	if l.Version == 1 {
		whole, local = "memory.oom_control", "memory.oom_control"
	}
	var sum int64
	_ = fs.WalkDir(hierarchy, l.Dir, func(dir string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			sum += count(dir, local).OrZero()
		}
		return nil
	})
	// Where the kernel does add them up, it also remembers the cgroups that are gone.
	own := count(l.Dir, whole)
	if own.IsKnown() && sum > own.OrZero() {
		return model.Known(sum)
	}
	return own
}

// Read returns the counters of the cgroup that bears this one's memory, or nil if there
// is none. hierarchy is the file system at MountPoint.
func (l CgroupLocation) Read(hierarchy fs.FS) *model.Cgroup {
	l = l.charged(hierarchy)
	read := func(name string) []byte { return readIn(hierarchy, l.Dir, name) }
	number := func(name string) model.Amount { return parseScaled(read(name), 1) }

	cgroup := &model.Cgroup{Path: l.Path, Version: l.Version}
	stat := read("memory.stat")
	var cache model.Amount
	if l.Version == 1 {
		cgroup.Usage = number("memory.usage_in_bytes")
		// "No limit" is printed as a number above maxAmount, and so stays unknown.
		cgroup.Limit = keyed(stat, "hierarchical_memory_limit").Or(number("memory.limit_in_bytes"))
		cgroup.OOMKills = keyed(read("memory.oom_control"), "oom_kill")
		cgroup.Anon, cgroup.Shmem, cache = keyed(stat, "total_rss"), keyed(stat, "total_shmem"), keyed(stat, "total_cache")
		cgroup.Kernel = number("memory.kmem.usage_in_bytes")
	} else {
		cgroup.Usage = number("memory.current")
		for dir := range l.Ancestry() {
			limit := parseScaled(readIn(hierarchy, dir, "memory.max"), 1)
			if limit.IsKnown() && (!cgroup.Limit.IsKnown() || limit.OrZero() < cgroup.Limit.OrZero()) {
				cgroup.Limit = limit
			}
		}
		cgroup.OOMKills = keyed(read("memory.events"), "oom_kill")
		cgroup.Anon, cgroup.Shmem, cache = keyed(stat, "anon"), keyed(stat, "shmem"), keyed(stat, "file")
		cgroup.Kernel = keyed(stat, "kernel").Or(sumOfKernelParts(stat))
	}
	if !cgroup.Usage.IsKnown() {
		return nil
	}
	if cache.IsKnown() {
		cgroup.Cache = model.Known(max(0, cache.OrZero()-cgroup.Shmem.OrZero()))
	}
	return cgroup
}

// UsageAndPeak returns what is charged to the cgroup itself, and the most that ever was.
func (l CgroupLocation) UsageAndPeak(hierarchy fs.FS) (usage, peak model.Amount) {
	number := func(name string) model.Amount { return parseScaled(readIn(hierarchy, l.Dir, name), 1) }
	if l.Version == 1 {
		return number("memory.usage_in_bytes"), number("memory.max_usage_in_bytes")
	}
	return number("memory.current"), number("memory.peak")
}

// HugeFaults returns how many transparent huge pages the cgroup's faults have made. Version 1 does not say.
func (l CgroupLocation) HugeFaults(hierarchy fs.FS) int64 {
	return HugeFaults(readIn(hierarchy, l.Dir, "memory.stat"))
}

// HoldsOnly reports whether every process of the cgroup, and of those below it, passes a test.
func (l CgroupLocation) HoldsOnly(hierarchy fs.FS, passes func(pid int) bool) bool {
	return fs.WalkDir(hierarchy, l.Dir, func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		text, err := fs.ReadFile(hierarchy, path.Join(dir, "cgroup.procs"))
		// One in another pid namespace is listed as 0.
		pids := ParsePIDs(text)
		if len(pids) < bytes.Count(text, []byte("\n")) ||
			slices.ContainsFunc(pids, func(pid int) bool { return !passes(pid) }) {
			return fs.ErrExist
		}
		return err
	}) == nil
}

// sumOfKernelParts stands in for the line "kernel", which older kernels lack.
func sumOfKernelParts(stat []byte) model.Amount {
	sum := keyed(stat, "slab").Plus(keyed(stat, "kernel_stack"))
	for _, newer := range []string{"pagetables", "percpu", "vmalloc"} {
		sum = sum.Plus(model.Known(keyed(stat, newer).OrZero()))
	}
	return sum
}

// keyed finds a number in lines of the form "key value".
func keyed(text []byte, key string) model.Amount {
	for line := range bytes.Lines(text) {
		if field, rest := cutField(line); string(field) == key {
			return parseScaled(rest, 1)
		}
	}
	return model.Amount{}
}
