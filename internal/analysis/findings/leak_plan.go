package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// A process is judged once it is in enoughDumps periodic dumps, or in leastDumps over leastLife.
	enoughDumps, leastDumps = 40, 10
	leastLife               = 15 * time.Second
	// alwaysEnough dumps are judged even if peaks caused most of them.
	alwaysEnough = 100
	// mostLeakReadings bounds the work, counted in processes times dumps.
	mostLeakReadings = 200_000
	// A process is brief if it ended within briefLife of the recording, or began in its last lateStart.
	briefLife, lateStart = 0.5, 0.25
)

// life is the list of dumps that a process may be in.
type life struct {
	proc  *model.ProcessInfo
	dumps []int
}

func isLongEnough(dumps int, length time.Duration) bool {
	return dumps >= enoughDumps || dumps >= leastDumps && length >= leastLife
}

// describeTooShort returns the predicate of a sentence on a short recording, which ends with the fix.
func describeTooShort(dumps int, length time.Duration) string {
	if length < leastLife {
		return fmt.Sprintf("was measured for %s; record for 20 s or more", units.Time(length))
	}
	return fmt.Sprintf("was measured in %s, and that takes %d; record for longer, or with a shorter --interval",
		units.Plural(dumps, "dump"), leastDumps)
}

// plan chooses the dumps in which to look at each process. The longest lives come
// first, in case there are too many to follow.
func (s *leakSearch) plan() {
	r := s.recording
	var usable []int
	scheduledBefore := []int{0}
	for n, totals := range r.Dumps {
		if totals.Partial || totals.Trigger == model.AtExit {
			continue
		}
		scheduled := scheduledBefore[len(usable)]
		if totals.Trigger != model.Peak {
			scheduled++
		}
		usable, scheduledBefore = append(usable, n), append(scheduledBefore, scheduled)
	}
	firstFrom := func(t time.Duration) int {
		return sort.Search(len(usable), func(i int) bool { return r.Dumps[usable[i]].Time >= t })
	}

	var lives []life
	for id, proc := range r.Procs {
		first, end := firstFrom(proc.Start), len(usable)
		if proc.Exit != nil {
			end = max(first, firstFrom(proc.Exit.Time))
		}
		var length time.Duration
		if end > first {
			length = r.Dumps[usable[end-1]].Time - r.Dumps[usable[first]].Time
		}
		scheduled := scheduledBefore[end] - scheduledBefore[first]
		if isLongEnough(scheduled, length) || end-first >= alwaysEnough {
			lives = append(lives, life{proc, usable[first:end]})
		} else {
			s.unjudged[id] = "it " + describeTooShort(scheduled, length)
		}
	}
	slices.SortFunc(lives, func(a, b life) int {
		return cmp.Or(cmp.Compare(len(b.dumps), len(a.dumps)), cmp.Compare(a.proc.ID, b.proc.ID))
	})

	chosen, readings := map[int]bool{}, 0
	for _, l := range lives {
		numbers := thin(r, l.dumps)
		more := 0
		for _, n := range numbers {
			if !chosen[n] {
				more += r.Dumps[n].Processes
			}
		}
		if readings > 0 && more > 0 && readings+more > mostLeakReadings {
			s.unjudged[l.proc.ID] = "the recording has too many short-lived processes to follow them all"
			continue
		}
		readings += more
		for _, n := range numbers {
			chosen[n] = true
		}
		s.histories[l.proc.ID] = &history{
			proc: l.proc, planned: numbers, heaps: map[string]*heapHistory{}, collected: map[string]*collectedHeap{},
		}
	}
	s.wanted = slices.Sorted(maps.Keys(chosen))
}

func (s *leakSearch) listUnjudged(report *LeakReport) {
	r := s.recording
	var last, length time.Duration
	scheduled := 0
	for _, totals := range r.Dumps {
		if totals.Trigger != model.AtExit {
			last, length = totals.Time, totals.Time-r.Dumps[0].Time
		}
		if totals.Trigger != model.Peak && totals.Trigger != model.AtExit {
			scheduled++
		}
	}
	report.span = max(60, length.Seconds())
	for _, id := range slices.Sorted(maps.Keys(s.unjudged)) {
		proc := r.Proc(id)
		ended := proc.Exit != nil && proc.Exit.Time < last
		isShort := ended && (proc.Exit.Time-proc.Start).Seconds() < briefLife*length.Seconds()
		isLate := (last - proc.Start).Seconds() < lateStart*length.Seconds()
		report.Unjudged = append(report.Unjudged, Unjudged{
			Proc: id, Label: proc.Label(), Brief: s.histories[id] == nil && (isShort || isLate), Why: s.unjudged[id],
		})
	}
	switch {
	case report.Judged > 0:
	case !isLongEnough(scheduled, length):
		report.TooShort = "the recording is too short to judge leaks: the program " +
			describeTooShort(scheduled, length)
	default:
		report.TooShort = "each process's record is too short to judge leaks; keep one at work for 20 s or more"
	}
}
