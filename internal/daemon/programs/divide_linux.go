package programs

import (
	"os"

	"github.com/memcensus/memcensus/internal/analysis/program"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source/platform/linux"
)

// divide returns for each program the dump that a recorder of its own would have
// taken. So a shared-memory object counts whole in every program that holds it.
func (w *Watcher) divide(dump *model.Dump) map[*watched]*model.Dump {
	parts := map[*watched]*model.Dump{}
	partOf := func(id model.ProcessID) *model.Dump {
		m := w.members[id]
		if m == nil {
			return &model.Dump{}
		}
		if parts[m.program] == nil {
			part := *dump
			part.Processes, part.Objects, part.Departed, part.Cgroup, part.Exclusive = nil, nil, nil, nil, model.Amount{}
			parts[m.program] = &part
		}
		return parts[m.program]
	}
	holders := map[uint32]map[*model.Dump]bool{}
	for i := range dump.Processes {
		process := &dump.Processes[i]
		part := partOf(process.Proc)
		part.Processes = append(part.Processes, *process)
		for _, holding := range process.Holdings {
			if holders[holding.Object] == nil {
				holders[holding.Object] = map[*model.Dump]bool{}
			}
			holders[holding.Object][part] = true
		}
	}
	for _, object := range dump.Objects {
		object.UsedOutside = object.UsedOutside || len(holders[object.ID]) > 1
		for part := range holders[object.ID] {
			part.Objects = append(part.Objects, object)
		}
	}
	for _, departure := range dump.Departed {
		part := partOf(departure.Proc)
		part.Departed = append(part.Departed, departure)
	}
	cgroups := map[procfs.CgroupLocation]*model.Cgroup{}
	for p, part := range parts {
		if _, read := cgroups[p.cgroup]; !read {
			cgroups[p.cgroup] = p.readCgroup()
		}
		part.Cgroup = cgroups[p.cgroup]
	}
	return parts
}

func (p *watched) locateCgroup(membership program.Membership) {
	if location, found := procfs.LocateCgroup([]byte(membership), p.mounts); found && location != p.cgroup {
		p.cgroup, p.oomKills, p.cgroupPeak = location, model.Amount{}, linux.CgroupPeak{Location: location}
	}
}

func (p *watched) readCgroup() *model.Cgroup {
	if p.cgroup.MountPoint == "" {
		return nil
	}
	return p.cgroup.Read(os.DirFS(p.cgroup.MountPoint))
}
