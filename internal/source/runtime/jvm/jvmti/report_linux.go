package jvmti

import (
	"fmt"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm"
	"github.com/memcensus/memcensus/internal/source/runtime/jvm/jvmti/tracker"
	"github.com/memcensus/memcensus/internal/units"
)

// notableGarbage is how much must await a collection before that is pointed out.
const notableGarbage = 16 << 20

func problem(text string) model.Problem { return model.Problem{Source: sourceName, Text: text} }

func remark(format string, args ...any) model.Problem {
	return model.Problem{Source: sourceName, Text: fmt.Sprintf(format, args...), Informational: true}
}

func node(path string, entries ...model.Entry) model.Node {
	return model.NewNode(path, model.Amount{}, entries...)
}

// report returns all but the profiles, and with detail the snapshot that gives those.
func (n *session) report(detail model.Detail, withHistory bool) (model.Report, tracker.Snapshot) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.pausesAreOurs = true
	totals, status := n.books.Totals(), n.books.Status()
	counts := node(jvm.AgentPath,
		model.NumberEntry("allocated_size", model.UnitBytes, totals.AllocatedBytes), model.NumberEntry("allocated_count", model.UnitObjects, totals.AllocatedCount),
		model.NumberEntry("freed_size", model.UnitBytes, totals.FreedBytes), model.NumberEntry("freed_count", model.UnitObjects, totals.FreedCount),
		model.NumberEntry("global_reference_count", model.UnitObjects, totals.GlobalCount), model.NumberEntry("weak_reference_count", model.UnitObjects, totals.WeakCount))
	if allocated := status.FullAllocated.OrZero(); allocated > 0 {
		counts.Entries = append(counts.Entries,
			model.NumberEntry("full_mode_size", model.UnitBytes, allocated), model.NumberEntry("full_mode_missed_size", model.UnitBytes, missed(status)))
	}
	report := model.Report{Nodes: []model.Node{counts}, Problems: n.problems(status)}
	if detail < model.Detailed {
		return report, tracker.Snapshot{}
	}
	if live := totals.AllocatedBytes - totals.FreedBytes; totals.UntriedBytes > max(notableGarbage, live/4) {
		report.Problems = append(report.Problems,
			remark("much of its live Java heap has not met a collection yet, and may be garbage; `memcensus ctl gc` before a dump removes that"))
	}
	return report, n.books.Snapshot(withHistory)
}

func missed(status tracker.Status) int64 {
	return max(0, status.FullAllocated.OrZero()-status.FullSeen)
}

func (n *session) problems(status tracker.Status) (problems []model.Problem) {
	note := func(applies bool, p model.Problem) {
		if applies {
			problems = append(problems, p)
		}
	}
	note(status.Failure != "", problem("its Java allocations are not profiled: "+status.Failure))
	note(n.damaged, problem(tracker.ErrDamaged.Error()+", so its Java profile ends early"))
	note(status.Lost > 0, problem("Java heap events were lost, so its profile is off: the recorder stalled or reached a limit; raise --heap-interval"))
	note(status.OutOfNames, problem("it has more stacks and classes than the recorder keeps, so new ones have no name; raise --heap-interval"))
	// These three are worded as the malloc profiler's are, and so are shown once.
	note(n.attached, remark("only allocations made after the attach are seen; older blocks have no stack"))
	note(n.mode.paused, model.PausedProblem(sourceName))
	note(n.wasPaused && !n.mode.paused, remark("what it allocated while tracking was off is missing from its profile"))

	const why = "a thread is first seen when its allocation buffer and its last sampling interval are used up"
	if allocated, known := status.FullAllocated.Get(); !known {
		note(n.wasFull && status.Serial > 0, remark("recording every Java allocation can miss some, and this JVM cannot say how many: %s", why))
	} else if allocated > 0 && missed(status) >= allocated/1000 {
		note(true, remark("recording every Java allocation missed %.1f%% of the %s allocated: %s", 100*float64(missed(status))/float64(allocated), units.Bytes(allocated), why))
	}
	return problems
}
