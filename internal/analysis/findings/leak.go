package findings

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/footprint"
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
	// Function is the one among Frames that is blamed.
	Function string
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
	// LeastRate is the slowest leak that would have been caught in each process that is
	// cleared, in bytes a second.
	LeastRate float64
	span      float64 // in seconds, which chooses the unit of that rate
	// Doubts has a sentence for each of Unjudged that was measured often enough.
	Doubts []string
	// TooShort is set if no process could be judged. It gives the reason and the fix.
	TooShort string
}

// Unjudged is a process that was measured too seldom, or is neither seen to leak nor seen not to.
type Unjudged struct {
	Proc  model.ProcessID
	Label string
	// Brief is true for a process that came and went, or has only just started, as
	// helpers do in any long recording.
	Brief bool
	// Why is a clause such as "it was measured for 12 s; record for 20 s or more".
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

// leakSearch is the visitor that follows every process that lived long enough.
type leakSearch struct {
	recording *model.Recording
	histories map[model.ProcessID]*history
	unjudged  map[model.ProcessID]string
	// cgroups holds the state of the cgroup at each dump that was seen.
	cgroups map[int]*model.Cgroup
	wanted  []int
}

func newLeakSearch(recording *model.Recording) *leakSearch {
	s := &leakSearch{
		recording: recording, histories: map[model.ProcessID]*history{},
		unjudged: map[model.ProcessID]string{}, cgroups: map[int]*model.Cgroup{},
	}
	s.plan()
	for _, event := range recording.Events {
		if h := s.histories[event.Proc]; h != nil {
			h.collections.add(event)
		}
	}
	for _, h := range s.histories {
		h.collections.sort()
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
	var judged []*history
	for _, id := range slices.Sorted(maps.Keys(s.histories)) {
		h := s.histories[id]
		if len(h.seen) < leastDumps {
			s.unjudged[id] = fmt.Sprintf("it could be read in only %s, and that takes %d",
				units.Plural(len(h.seen), "dump"), leastDumps)
			continue
		}
		h.clock = newWorkClock(h.seen, h.collections.requests)
		judged, suspects = append(judged, h), append(suspects, h.suspects()...)
	}
	suspects, err := place(s.recording, suspects)
	if err != nil {
		return nil, err
	}
	leaking := map[*history]bool{}
	for _, suspect := range suspects {
		report.Leaks, leaking[suspect.history] = append(report.Leaks, s.describe(suspect, suspects)), true
	}
	report.Judged = len(judged)
	for _, h := range judged {
		if leaking[h] {
			continue
		}
		rate, doubt := h.clear()
		report.LeastRate = max(report.LeastRate, rate)
		if doubt != "" {
			s.unjudged[h.proc.ID] = doubt
			report.Doubts = append(report.Doubts, "Cannot tell whether "+h.proc.Label()+" leaks: "+doubt+".")
		}
	}
	sortFindings(report.Leaks)
	s.listUnjudged(report)
	return report, nil
}

// Verdict returns the sentences that stand beside the leaks: why there is no verdict on some
// process, or that there is no leak. It is empty for a recording that is too short.
func (r *LeakReport) Verdict() []string {
	const mostDoubts = 3
	switch open := r.FirstOpen(); {
	case r.TooShort != "":
		return nil
	case len(r.Doubts) > mostDoubts:
		more := "The same is open for " + units.Plural(len(r.Doubts)-mostDoubts, "more process") + "."
		return append(r.Doubts[:mostDoubts:mostDoubts], more)
	case len(r.Doubts) > 0:
		return r.Doubts
	case open != nil:
		return []string{"Cannot tell whether " + open.Label + " leaks: " + open.Why + "."}
	case len(r.Leaks) > 0:
		return nil
	case len(r.Unjudged) > 0:
		return []string{fmt.Sprintf("No leaks of %s or more, leaving aside %s too short-lived to judge.",
			describeRate(r.LeastRate, r.span), units.Plural(len(r.Unjudged), "process"))}
	}
	return []string{"No leaks of " + describeRate(r.LeastRate, r.span) + " or more."}
}

// FirstOpen returns a process that needs a verdict and has none, or nil.
func (r *LeakReport) FirstOpen() *Unjudged {
	if i := slices.IndexFunc(r.Unjudged, func(u Unjudged) bool { return !u.Brief }); i >= 0 {
		return &r.Unjudged[i]
	}
	return nil
}
