package findings

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Growth is the evidence for a finding of kind Leak.
type Growth struct {
	// FromDump and ToDump are the dumps between which it was steady.
	FromDump, ToDump int
	// Rate is in bytes a second, and Confidence from 0 to 1.
	Rate, Confidence float64
	// Path is the deepest ledger row that explains most of it. It may be an inner
	// row, and is empty if no row does.
	Path string
	// Frames is the stack in Heap that explains most of it, outermost first. If that
	// takes several stacks, it has the frames that they share.
	Heap   string
	Frames []string
	// TimeLeft runs from ToDump until all leaks together fill the cgroup. It is 0
	// if there is no limit.
	TimeLeft time.Duration
}

// LeakReport says which processes leak, and which could not be judged.
type LeakReport struct {
	Leaks []Finding // the largest first
	// Judged counts the processes that were measured often enough.
	Judged   int
	Unjudged []Unjudged // in the order of their ids
	// Doubts has a sentence for each of Unjudged whose heap grows, uncollected.
	Doubts []string
	// TooShort is set if no process could be judged. It gives the reason and the fix.
	TooShort string
}

// Unjudged is a process that was measured too seldom, or whose growth may be garbage.
type Unjudged struct {
	Proc model.ProcID
	// Brief is true for a process that came and went, or has only just started, as
	// helpers do in any long recording.
	Brief bool
	// Why is a clause such as "it was measured in 12 dumps, and that takes 40".
	Why string
}

// FindLeaks judges each process. Examine gives the same leaks among its findings.
func FindLeaks(recording *model.Recording) (*LeakReport, error) {
	search := newLeakSearch(recording)
	if err := visit(recording, search); err != nil {
		return nil, err
	}
	return search.report()
}

// leakSearch follows every process that lived long enough.
type leakSearch struct {
	recording *model.Recording
	histories map[model.ProcID]*history
	unjudged  map[model.ProcID]string
	// cgroups holds the state of the cgroup at each dump that was seen.
	cgroups map[int]*model.Cgroup
	wanted  []int
}

func newLeakSearch(recording *model.Recording) *leakSearch {
	s := &leakSearch{
		recording: recording, histories: map[model.ProcID]*history{},
		unjudged: map[model.ProcID]string{}, cgroups: map[int]*model.Cgroup{},
	}
	s.plan()
	for _, event := range recording.Events {
		if h := s.histories[event.Proc]; h != nil {
			h.collections.add(event)
		}
	}
	return s
}

func (s *leakSearch) dumps() []int { return s.wanted }

func (s *leakSearch) see(n int, dump *model.Dump) {
	s.cgroups[n] = dump.Cgroup
	shares := footprint.Measure(dump).Shares
	for i := range dump.Processes {
		process := &dump.Processes[i]
		if h := s.histories[process.Proc]; h != nil && h.wants(n) && !process.Gone && process.Borrows == 0 {
			h.add(n, dump, process, &shares[i])
		}
	}
}

func (s *leakSearch) report() (*LeakReport, error) {
	report := &LeakReport{}
	var suspects []*suspect
	for id, h := range s.histories {
		if !h.isLongEnough() {
			s.unjudged[id] = fmt.Sprintf("it could be read in only %s, and that takes %d", units.Plural(len(h.seen), "dump"), growth.MinPoints)
			continue
		}
		report.Judged++
		if found := h.judge(); found != nil {
			suspects = append(suspects, found)
		}
	}
	if err := place(s.recording, suspects); err != nil {
		return nil, err
	}
	suspects = slices.DeleteFunc(suspects, func(suspect *suspect) bool {
		if suspect.climb != nil && suspect.mayBeGarbage {
			s.doubt(report, suspect.proc, suspect.describeDoubt())
			suspect.climb = nil
		}
		return suspect.climb == nil
	})
	for _, suspect := range suspects {
		report.Leaks = append(report.Leaks, s.describe(suspect, suspects))
	}
	for _, id := range slices.Sorted(maps.Keys(s.histories)) {
		if s.unjudged[id] != "" || slices.ContainsFunc(report.Leaks, func(leak Finding) bool { return leak.Proc == id }) {
			continue
		}
		if why := s.histories[id].doubtOfUnseenHeap(); why != "" {
			s.doubt(report, s.histories[id].proc, why)
		}
	}
	sortFindings(report.Leaks)
	s.listUnjudged(report)
	return report, nil
}

func (s *leakSearch) doubt(report *LeakReport, proc *model.Proc, why string) {
	s.unjudged[proc.ID] = why
	report.Doubts = append(report.Doubts, proc.Label()+" may or may not leak: "+why+".")
}
