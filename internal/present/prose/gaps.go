package prose

import (
	"fmt"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/explain"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// maxReasons bounds how many different gaps are spelled out.
const maxReasons = 6

// gapList gathers what is missing, and for which processes.
type gapList struct {
	ofHeapProfiler bool // true if some are its problems
	reasons        []string
	procs          map[string][]*model.ProcessInfo
}

func (g *gapList) note(proc *model.ProcessInfo, reason string) {
	if g.procs[reason] == nil {
		g.reasons = append(g.reasons, reason)
	}
	if g.procs == nil {
		g.procs = map[string][]*model.ProcessInfo{}
	}
	if !slices.Contains(g.procs[reason], proc) {
		g.procs[reason] = append(g.procs[reason], proc)
	}
}

func (g *gapList) sentences() []string {
	var sentences []string
	for _, reason := range g.reasons[:min(len(g.reasons), maxReasons)] {
		var labels []string
		for _, proc := range g.procs[reason] {
			labels = append(labels, proc.Label())
		}
		sentences = append(sentences, explain.ListSome(labels)+": "+reason)
	}
	if more := len(g.reasons) - maxReasons; more > 0 {
		sentences = append(sentences,
			fmt.Sprintf("%d more gaps are in the column \"missing\" of --table processes", more))
	}
	return sentences
}

// noteFinalProblems adds what was wrong with the profiles of processes at their end.
func (g *gapList) noteFinalProblems(q explain.Query) error {
	resumed := false
	for _, event := range q.Events {
		if event.Kind == model.EventTrack {
			resumed = event.Name != model.TrackStopped
		}
	}
	for n := range q.Dumps {
		if !q.Dumps[n].HasFinals {
			continue
		}
		dump, err := q.Load(n)
		if err != nil {
			return err
		}
		for _, departure := range dump.Departed {
			if resumed {
				departure.Problems = withPauseOver(departure.Problems)
			}
			g.noteProblems(q, departure.Proc, departure.Problems)
		}
	}
	return nil
}

// withPauseOver rewords the problems of a process that ended while tracking was off, since it has been turned on again.
func withPauseOver(problems []model.Problem) []model.Problem {
	problems = slices.Clone(problems)
	for i := range problems {
		if problems[i].Paused {
			problems[i].Text = "what it allocated while tracking was off is missing from its profile"
		}
	}
	return problems
}

func (g *gapList) noteProblems(q explain.Query, id model.ProcessID, problems []model.Problem) {
	for _, problem := range problems {
		if proc := q.Proc(id); q.Selects(proc) {
			g.note(proc, problem.Text)
			g.ofHeapProfiler = g.ofHeapProfiler || problem.Source == model.HeapProfilerSource
		}
	}
}

// StackWarnings says why the picked stacks are absent, incomplete or off.
func StackWarnings(q explain.Query) ([]string, error) {
	var gaps gapList
	// A profile's faults are lasting, so the last dump names them all.
	for _, n := range lastOf(q, q.PickStacks()) {
		dump, err := q.Load(n)
		if err != nil {
			return nil, err
		}
		for i := range dump.Processes {
			gaps.noteProblems(q, dump.Processes[i].Proc, dump.Processes[i].Problems)
		}
	}
	if err := gaps.noteFinalProblems(q); err != nil || !q.Period.IsSet() {
		return gaps.sentences(), err
	}
	var caveats gapList
	_, inexact, err := q.PeriodProfiles()
	for _, heap := range inexact {
		caveats.note(heap.Proc, describeInexact(heap))
	}
	return append(gaps.sentences(), caveats.sentences()...), err
}

func describeInexact(heap explain.Inexact) string {
	if heap.Step > 0 {
		return fmt.Sprintf("the times of its %s heap are kept in steps of %s, which is coarse for this period",
			heap.Heap, units.Time(heap.Step))
	}
	return fmt.Sprintf("its %s heap is compared between the profiles at %s and %s, so what is live is a lower bound",
		heap.Heap, units.Time(heap.From), units.Time(heap.To))
}

// NodeWarnings says whose nodes are absent or faulty in the last of the picked dumps.
func NodeWarnings(q explain.Query) ([]string, error) {
	var gaps gapList
	for _, n := range lastOf(q, q.Pick(explain.WithNodes)) {
		analyzed, err := q.Analyze(n)
		if err != nil {
			return nil, err
		}
		for _, process := range q.SelectedProcesses(analyzed) {
			gaps.noteProblems(q, process.Proc, process.Problems)
			for _, fault := range analyzed.Graph.Problems[process.Proc] {
				gaps.note(q.Proc(process.Proc), fault)
			}
		}
	}
	return gaps.sentences(), nil
}

// lastOf returns the last of the picked dumps, or else of those with processes, or none.
func lastOf(q explain.Query, picked []int) []int {
	if len(picked) == 0 {
		picked = q.Pick(explain.WithProcesses)
	}
	return picked[max(0, len(picked)-1):]
}
