package firefox

import (
	"errors"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/procfs"
	"github.com/memcensus/memcensus/internal/source"
)

var errNoParent = errors.New("only Firefox's parent process can be asked for a memory report; make it part of the target")

// family is the processes of one Firefox in one dump. It has no browser if their
// parent is not part of the target.
type family struct {
	*browser
	members []*model.ProcessInfo
}

// hasStarted waits for a first child. Until then Firefox may call exec again, and
// so lose the handler that makes the signal safe.
func (f family) hasStarted() bool {
	f.started = f.started || slices.ContainsFunc(f.members, func(p *model.ProcessInfo) bool { return slices.Contains(p.Args, childFlag) })
	return f.started
}

// families sorts the processes that run Firefox by their parent.
func (s *Source) families(subjects []source.Member) []family {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.dropEnded()
	var members []*model.ProcessInfo
	parents := map[model.ProcessID]model.ProcessID{}
	for i := range subjects {
		proc := &subjects[i].Proc
		if subjects[i].Sample.Gone {
			continue
		}
		members, parents[proc.ID] = append(members, proc), proc.Parent
		if mayBeParent(proc) && s.browsers[proc.ID] == nil {
			s.browsers[proc.ID] = &browser{proc: *proc, backoff: s.budget.Backoff(restFactor, 0, time.Minute)}
		}
	}
	var families []family
	for _, proc := range members {
		b := s.browserOf(proc, parents)
		at := slices.IndexFunc(families, func(f family) bool { return f.browser == b })
		if at < 0 {
			at, families = len(families), append(families, family{browser: b})
		}
		families[at].members = append(families[at].members, proc)
	}
	return families
}

// browserOf looks at the process and its ancestors. A dump of one process lacks the
// fork server that stands between a content process and the parent.
func (s *Source) browserOf(proc *model.ProcessInfo, parents map[model.ProcessID]model.ProcessID) *browser {
	for _, id := range []model.ProcessID{proc.ID, proc.Parent, parents[proc.Parent], parents[parents[proc.Parent]]} {
		if b := s.browsers[id]; b != nil {
			return b
		}
	}
	grandparent := procfs.StatOf(proc.PPID).PPID
	for _, b := range s.browsers {
		if !b.ended && b.proc.PID == grandparent {
			return b
		}
	}
	return nil
}

func (s *Source) dropEnded() {
	for id, b := range s.browsers {
		if !b.ended || b.late != nil && !b.late.settle() {
			continue
		}
		if b.late != nil {
			b.late.close()
		}
		delete(s.browsers, id)
	}
}
