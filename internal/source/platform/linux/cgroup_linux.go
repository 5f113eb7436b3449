package linux

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
)

// cgroupReader reads the memory cgroup that the group runs in.
type cgroupReader struct {
	mounts     []procfs.Mount
	membership string // the text of /proc/PID/cgroup that location came from
	location   procfs.CgroupLocation
	found      bool
}

func (c *cgroupReader) ownMounts(f *files) []procfs.Mount {
	if c.mounts == nil {
		text, _ := f.read("/proc/self/mountinfo")
		c.mounts = procfs.ParseMounts(text)
	}
	return c.mounts
}

func (c *cgroupReader) locatePath(f *files, name string) error {
	c.location, c.found = procfs.LocateCgroupPath(name, c.ownMounts(f))
	if _, err := os.Stat(path.Join(c.location.MountPoint, c.location.Dir, "cgroup.procs")); !c.found || err != nil {
		return fmt.Errorf("there is no cgroup %s; give its directory under /sys/fs/cgroup, or its path in /proc/PID/cgroup", name)
	}
	return nil
}

func (c *cgroupReader) locateProcess(f *files, dir string) {
	mounts := c.ownMounts(f)
	text, err := f.read(dir + "/cgroup")
	if err != nil || string(text) == c.membership {
		return
	}
	membership := string(text)
	// Version 1 shows an exiting process in the root.
	if stat, err := f.readStat(dir); err == nil && !stat.Exiting() {
		c.membership = membership
		c.location, c.found = procfs.LocateCgroup([]byte(membership), mounts)
	}
}

// readCgroup returns the target cgroup, or else that of the oldest member.
func (d *reader) readCgroup(target Selection, entries []entry) *model.Cgroup {
	if oldest := slices.IndexFunc(entries, func(e entry) bool { return !e.gone }); target.Cgroup == "" && oldest >= 0 {
		d.cgroup.locateProcess(&d.files, entries[oldest].dir)
	}
	if !d.cgroup.found || target.All {
		return nil
	}
	hierarchy := os.DirFS(d.cgroup.location.MountPoint)
	cgroup := d.cgroup.location.Read(hierarchy)
	if cgroup != nil && target.Cgroup != "" {
		// Such a target includes the cgroups below it.
		cgroup.OOMKills = d.cgroup.location.OOMKills(hierarchy).Or(cgroup.OOMKills)
	}
	return cgroup
}

// followCgroup makes the members those of the target cgroup and the ones below it.
func (g *Group) followCgroup() {
	listed := map[int]bool{}
	root := path.Join(g.targetCgroup.MountPoint, g.targetCgroup.Dir)
	_ = fs.WalkDir(os.DirFS(root), ".", func(dir string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() {
			text, _ := g.files.read(path.Join(root, dir, "cgroup.procs"))
			for _, pid := range procfs.ParsePIDs(text) {
				listed[pid] = true
				g.admit(pid, false)
			}
		}
		return nil
	})
	for _, m := range g.members {
		if listed[m.proc.PID] {
			continue
		}
		// It has either just exited, or been moved elsewhere.
		g.observe(m, true)
		if m.measurable() {
			g.end(m, model.Exit{})
			g.drop(m)
		}
	}
	g.forgetReaped()
}
