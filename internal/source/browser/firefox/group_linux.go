package firefox

import (
	"errors"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

var errNoParent = errors.New("only Firefox's parent process can be asked for a memory report; " +
	"make it part of the target")

// group is a running Firefox, with those of its processes that one dump measures. It has no browser
// if their parent is not part of the target.
type group struct {
	*browser
	members []*model.ProcessInfo
}

// hasStarted reports whether Firefox has had a child. Until then it may call exec again, and so
// lose the handler that makes the signal safe.
func (g group) hasStarted() bool {
	isChild := func(p *model.ProcessInfo) bool { return slices.Contains(p.Args, childFlag) }
	g.started = g.started || slices.ContainsFunc(g.members, isChild)
	return g.started
}

// groups sorts the members of a dump by their parent.
func (s *Source) groups(members []source.Member) []group {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var running []*model.ProcessInfo
	parents := map[model.ProcessID]model.ProcessID{}
	for i, member := range members {
		if member.Sample.Gone {
			continue
		}
		proc := &members[i].Proc
		running, parents[proc.ID] = append(running, proc), proc.Parent
		if p := member.Instance.(*process); p.browser == nil && mayBeParent(proc) {
			p.browser = &browser{proc: *proc, target: p.target, backoff: source.BrowserBackoff(s.host, longestPause)}
			s.browsers[proc.ID] = p.browser
		}
	}
	var groups []group
	for _, proc := range running {
		b := s.browserOf(proc, parents)
		at := slices.IndexFunc(groups, func(g group) bool { return g.browser == b })
		if at < 0 {
			at, groups = len(groups), append(groups, group{browser: b})
		}
		groups[at].members = append(groups[at].members, proc)
	}
	return groups
}

// browserOf returns the browser whose parent is a process or one of its ancestors, or nil. A dump
// of one process lacks the fork server that stands between a content process and the parent.
func (s *Source) browserOf(proc *model.ProcessInfo, parents map[model.ProcessID]model.ProcessID) *browser {
	for _, id := range []model.ProcessID{proc.ID, proc.Parent, parents[proc.Parent], parents[parents[proc.Parent]]} {
		if b := s.browsers[id]; b != nil {
			return b
		}
	}
	grandparent := procfs.StatOf(proc.PPID).PPID
	for _, b := range s.browsers {
		if b.proc.PID == grandparent {
			return b
		}
	}
	return nil
}
