package findings

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/growth"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

const (
	// alwaysEnough dumps are judged even if peaks caused most of them.
	alwaysEnough = 100
	// mostLeakReadings bounds the work, counted in processes times dumps.
	mostLeakReadings = 200_000
)

// life is the dumps that a process may be in.
type life struct {
	proc  *model.Proc
	dumps []int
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
		if scheduled := scheduledBefore[end] - scheduledBefore[first]; scheduled >= growth.MinPoints || end-first >= alwaysEnough {
			lives = append(lives, life{proc, usable[first:end]})
		} else {
			s.unjudged[id] = fmt.Sprintf("it is in %s, and that takes %d", units.Plural(scheduled, "periodic dump"), growth.MinPoints)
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
		s.histories[l.proc.ID] = newHistory(l.proc, numbers)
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
	for _, id := range slices.Sorted(maps.Keys(s.unjudged)) {
		proc := r.Proc(id)
		ended := proc.Exit != nil && proc.Exit.Time < last
		brief := s.histories[id] == nil && (ended && proc.Exit.Time-proc.Start < length/2 || last-proc.Start < length/4)
		report.Unjudged = append(report.Unjudged, Unjudged{Proc: id, Brief: brief, Why: s.unjudged[id]})
	}
	const fix = "; record for longer, or with a shorter --interval"
	switch {
	case report.Judged > 0:
	case scheduled < growth.MinPoints:
		report.TooShort = fmt.Sprintf("the recording is too short to judge leaks: it has %s, and that takes %d%s", units.Plural(scheduled, "periodic dump"), growth.MinPoints, fix)
	default:
		report.TooShort = fmt.Sprintf("each process's record is too short to judge leaks: none was measured in %d periodic dumps%s", growth.MinPoints, fix)
	}
}
