package malloc

import (
	"os"
	"slices"

	"github.com/memcensus/memcensus/internal/procfs"
)

// isForkedElsewhere reports whether a process in our pid namespace has forked this child into
// another. pid is the one that the child knows itself by.
func isForkedElsewhere(pid, parent int) bool {
	if pid == 1 {
		return true
	}
	theirs, err := os.Readlink(procfs.Path(parent, "ns/pid_for_children"))
	ours, _ := os.Readlink("/proc/self/ns/pid")
	return err == nil && theirs != ours
}

// locateForeign finds our pid for each child that was forked into another pid
// namespace. A program that calls exec there needs no search: the socket tells.
//
// A fork keeps its parent's StartStack, which address randomization makes as
// good as unique. Siblings with the same inner pid are taken in order of birth.
func (s *Source) locateForeign() {
	if len(s.foreign) == 0 {
		return
	}
	for _, pid := range procfs.AllPIDs() {
		if s.byPID[pid] != nil {
			continue
		}
		stat, err := procfs.ReadStat(pid)
		isKin := func(p *process) bool {
			return stat.StartStack == p.proc.StartStack || stat.StartStack == 0 && stat.PPID == p.proc.PPID
		}
		if err != nil || !stat.Forked() || !slices.ContainsFunc(s.foreign, isKin) {
			continue
		}
		inner := procfs.ReadAttributes(pid).InnerPID()
		if i := slices.IndexFunc(s.foreign, func(p *process) bool { return isKin(p) && p.innerPID == inner }); i >= 0 {
			child := s.foreign[i]
			s.foreign = slices.Delete(s.foreign, i, i+1)
			child.proc.PID, child.proc.PPID = pid, stat.PPID
			s.follow(child)
		}
	}
	for _, child := range s.foreign {
		child.isOver = true
	}
	s.foreign = nil
}
