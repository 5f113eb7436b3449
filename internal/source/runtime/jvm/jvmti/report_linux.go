package jvmti

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/agent"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// countsPath is the node of the agent's totals.
	countsPath = "java/allocations"
	// Objects that have met no collection are pointed out once they pass notableGarbage, and one
	// part in garbagePart of the live heap.
	notableGarbage, garbagePart = 16 << 20, 4
	// Allocations that full mode has missed are pointed out from one part in missedPart.
	missedPart = 1000
)

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }

// report returns all but the profiles, and for a detailed dump the snapshot that gives those.
func (s *session) report(detail model.Detail, withHistory bool) (model.Report, tracker.Snapshot) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.reportsPauses = true
	totals, status := s.tracker.Totals(), s.tracker.Status()
	counts := model.NewNode(countsPath, model.Amount{},
		model.BytesEntry("allocated_size", totals.AllocatedBytes),
		model.NumberEntry("allocated_count", model.UnitObjects, totals.AllocatedCount),
		model.BytesEntry("freed_size", totals.FreedBytes),
		model.NumberEntry("freed_count", model.UnitObjects, totals.FreedCount),
		model.NumberEntry("global_reference_count", model.UnitObjects, totals.GlobalCount),
		model.NumberEntry("weak_reference_count", model.UnitObjects, totals.WeakCount))
	if allocated := status.FullAllocated.OrZero(); allocated > 0 {
		counts.Entries = append(counts.Entries,
			model.BytesEntry("full_mode_size", allocated), model.BytesEntry("full_mode_missed_size", missed(status)))
	}
	report := model.Report{Nodes: []model.Node{counts}, Problems: s.problems(status)}
	if detail < model.Detailed {
		return report, tracker.Snapshot{}
	}
	live := totals.AllocatedBytes - totals.FreedBytes
	if totals.UncollectedBytes > max(notableGarbage, live/garbagePart) {
		report.Problems = append(report.Problems, agent.Note(sourceName,
			"much of its live Java heap has not met a collection yet, and may be garbage; "+
				"`memcensus ctl gc` before a dump removes that"))
	}
	return report, s.tracker.Snapshot(withHistory)
}

// missed returns the bytes that the agent did not see while every allocation was wanted.
func missed(status tracker.Status) int64 {
	return max(0, status.FullAllocated.OrZero()-status.FullSeen)
}

func (s *session) problems(status tracker.Status) (problems []model.Problem) {
	note := func(applies bool, p model.Problem) {
		if applies {
			problems = append(problems, p)
		}
	}
	note(status.Failure != "", problem("its Java allocations are not profiled: "+status.Failure))
	note(s.damaged, problem(tracker.ErrDamaged.Error()+", so its Java profile ends early"))
	note(status.Lost > 0, problem("Java heap events were lost, so its profile is off: "+
		"the recorder stalled or reached a limit; raise --heap-interval"))
	note(status.OutOfNames, problem("it has more stacks and classes than the recorder keeps, "+
		"so new ones have no name; raise --heap-interval"))
	problems = append(problems, agent.Gaps(sourceName, s.isAttached, !s.Tracking().On, s.wasPaused)...)

	const why = "a thread is first seen when its allocation buffer and its last sampling interval are used up"
	allocated, known := status.FullAllocated.Get()
	note(!known && s.wasFull && status.Serial > 0,
		agent.Note(sourceName, "recording every Java allocation can miss some, and this JVM cannot say how many: "+why))
	if allocated > 0 && missed(status) >= allocated/missedPart {
		problems = append(problems, agent.Note(sourceName, fmt.Sprintf(
			"recording every Java allocation missed %.1f%% of the %s allocated: %s",
			100*float64(missed(status))/float64(allocated), units.Bytes(allocated), why)))
	}
	return problems
}
