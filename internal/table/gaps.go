package table

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memcensus/memcensus/internal/model"
)

// mostReasons bounds how many different gaps are spelled out.
const mostReasons = 6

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
	for _, reason := range g.reasons[:min(len(g.reasons), mostReasons)] {
		var labels []string
		for _, proc := range g.procs[reason] {
			labels = append(labels, proc.Label())
		}
		sentences = append(sentences, listSome(labels)+": "+reason)
	}
	if more := len(g.reasons) - mostReasons; more > 0 {
		sentences = append(sentences, fmt.Sprintf("%d more gaps are in the column \"missing\" of --table processes", more))
	}
	return sentences
}

// noteFinalProblems adds what was wrong with the profiles of processes at their end.
func (q Query) noteFinalProblems(gaps *gapList) error {
	resumed := false
	for _, event := range q.Events {
		if event.Kind == model.EventTrack {
			resumed = event.Name != "stopped"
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
			q.noteProblems(gaps, departure.Proc, departure.Problems)
		}
	}
	return nil
}

// withPauseOver rewords what the profilers say of a process that ended during a pause.
func withPauseOver(problems []model.Problem) []model.Problem {
	problems = slices.Clone(problems)
	for i := range problems {
		if strings.HasPrefix(problems[i].Text, "allocation tracking is off") {
			problems[i].Text = "what it allocated while tracking was off is missing from its profile"
		}
	}
	return problems
}

func (q Query) noteProblems(gaps *gapList, id model.ProcessID, problems []model.Problem) {
	for _, problem := range problems {
		if proc := q.Proc(id); q.wants(proc) {
			gaps.note(proc, problem.Text)
			gaps.ofHeapProfiler = gaps.ofHeapProfiler || problem.Source == model.HeapProfilerSource
		}
	}
}

// StackWarnings says why the picked stacks are absent, incomplete or off.
func (q Query) StackWarnings() ([]string, error) {
	var gaps gapList
	picked := q.pickStacks()
	if len(picked) == 0 {
		picked = q.pick(withProcesses)
	}
	// A profile's faults are lasting, so the last dump names them all.
	for _, n := range picked[max(0, len(picked)-1):] {
		dump, err := q.Load(n)
		if err != nil {
			return nil, err
		}
		for i := range dump.Processes {
			q.noteProblems(&gaps, dump.Processes[i].Proc, dump.Processes[i].Problems)
		}
	}
	if err := q.noteFinalProblems(&gaps); err != nil || !q.Period.IsSet() {
		return gaps.sentences(), err
	}
	_, caveats, err := q.periodProfiles()
	return append(gaps.sentences(), caveats...), err
}

// WhyNoStacks says how to get the stacks that a query does not find.
func (q Query) WhyNoStacks() string {
	if period := q.describePeriod(); period != "" && slices.ContainsFunc(q.Dumps, func(t model.Totals) bool { return t.LiveHeap.IsKnown() || t.HasFinals }) {
		return "no recorded block was " + period
	}
	if wanted := q.Heap; wanted != "" {
		q.Heap = ""
		var names []string
		heaps, _ := q.heapsAtTheirPeaks()
		for _, heap := range heaps {
			names = append(names, heap.Name)
		}
		if len(names) > 0 {
			return fmt.Sprintf("there is no heap named %q here, only %s", wanted, listSome(names))
		}
	}
	if warnings, _ := q.StackWarnings(); len(warnings) > 0 {
		return "the warnings say why, and without --heap only Go programs have any"
	}
	return "stacks come from `memcensus run --heap`, and from Go programs that import a pprof package or the SDK"
}
