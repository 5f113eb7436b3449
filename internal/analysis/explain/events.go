package explain

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Events returns the recorded events together with each start, exec and exit.
func Events(recording *model.Recording) []model.Event {
	var events []model.Event
	execed := map[int]bool{} // by pid: its last proc ended in exec
	for _, id := range slices.Sorted(maps.Keys(recording.Procs)) {
		proc := recording.Procs[id]
		switch {
		case execed[proc.PID]:
			events = append(events, model.Event{Time: proc.Start, Proc: id, Kind: model.EventExec, Name: proc.Name})
		case proc.Start > 0:
			events = append(events, model.Event{Time: proc.Start, Proc: id, Kind: model.EventStart, Name: proc.Name})
		}
		execed[proc.PID] = proc.Exit != nil && proc.Exit.Exec
		if proc.Exit != nil && !proc.Exit.Exec {
			how := describeExit(proc.Exit)
			events = append(events, model.Event{Time: proc.Exit.Time, Proc: id, Kind: model.EventExit, Name: how})
		}
	}
	events = append(events, recording.Events...)
	slices.SortStableFunc(events, func(a, b model.Event) int { return cmp.Compare(a.Time, b.Time) })
	return events
}

func describeExit(exit *model.Exit) string {
	switch {
	case exit.Signal != 0:
		return model.SignalName(exit.Signal)
	case exit.Code.IsKnown():
		return fmt.Sprintf("status %d", exit.Code.OrZero())
	}
	return "status unknown"
}

// LeastNotableGrowth is what a heap dump or a collection must add to a process to be mentioned.
const LeastNotableGrowth = 1 << 20

// DescribeRequests says what the heap dumps and collections that memcensus asked for added to the
// processes. It is empty if that is not notable.
func DescribeRequests(recording *model.Recording) string {
	var largest model.Event
	count := 0
	for _, event := range recording.Events {
		if event.Added.OrZero() >= LeastNotableGrowth {
			count++
		}
		if event.Added.OrZero() > largest.Added.OrZero() {
			largest = event
		}
	}
	if count == 0 {
		return ""
	}
	what := "request"
	if largest.Kind == model.EventHeapDump {
		what = "heap dump"
	}
	text := fmt.Sprintf("the %s that memcensus made at %s added %s to %s", what, units.Time(largest.Time),
		units.Bytes(largest.Added.OrZero()), recording.Proc(largest.Proc).Label())
	if kept, known := largest.Kept.Get(); known {
		text += ", which kept " + units.Bytes(kept)
	}
	if count > 1 {
		text += fmt.Sprintf("; --table events has %s", units.Plural(count-1, "smaller one"))
	}
	return text
}
