package findings

import (
	"fmt"
	"math"
	"sort"
	"strings"
	"time"

	"github.com/memcensus/memcensus/internal/analysis/ledger"
	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// The wording changes at highConfidence. No test of a shape earns more than fullConfidence.
const highConfidence, fullConfidence = 0.995, 0.999

func duration(seconds float64) time.Duration {
	return time.Duration(min(seconds*float64(time.Second), math.MaxInt64/2))
}

func (s *suspect) dumpAt(time float64) int {
	return s.seen[sort.Search(len(s.seen)-1, func(i int) bool { return s.seen[i].time >= time })].dump
}

func (search *leakSearch) describe(s *suspect, all []*suspect) Finding {
	evidence := &Growth{
		FromDump: s.dumpAt(s.From), ToDump: s.dumpAt(s.To), Rate: s.Rate, Confidence: min(s.Confidence, fullConfidence),
		Path: s.row.path(), Heap: s.heap, Frames: s.stack.names,
	}
	if len(s.blamed) > 0 {
		evidence.Function = s.blamed[0].Function
	}
	confidence := "moderate"
	if s.Confidence >= highConfidence {
		confidence = "high"
	}
	from := units.Time(duration(s.From))
	if evidence.FromDump == 0 {
		from = "the start"
	}
	text := fmt.Sprintf("%s grows steadily by %s%s (%s from %s to %s, %s confidence)",
		s.proc.Label(), describeRate(s.Rate, s.To-s.From), s.describePlace(),
		units.Change(int64(s.Rise())), from, units.Time(duration(s.To)), confidence)

	if cgroup := search.cgroups[evidence.ToDump]; cgroup != nil && cgroup.Limit.IsKnown() && cgroup.Usage.IsKnown() {
		var rate float64
		for _, other := range all {
			if other == s || other.From < s.To && (other.proc.Exit == nil || other.proc.Exit.Time > duration(s.To)) {
				rate += other.Rate
			}
		}
		// The kernel drops the page cache before it kills.
		room := cgroup.Limit.OrZero() - cgroup.Usage.OrZero() + cgroup.Cache.OrZero()
		evidence.TimeLeft = max(time.Millisecond, duration(float64(room)/rate))
		pace := "at that rate"
		if rate > s.Rate {
			pace = "with the other leaks"
		}
		text += fmt.Sprintf("; %s its cgroup reaches its limit of %s in %s",
			pace, units.Bytes(cgroup.Limit.OrZero()), roughTime(evidence.TimeLeft))
	}
	if advice := s.advice(search.recording.Info.Profiled); advice != "" {
		text += "; " + advice
	}
	return Finding{
		Kind: Leak, Proc: s.proc.ID, Time: duration(s.To), Dump: model.Known(int64(evidence.ToDump)),
		Bytes: model.Known(int64(s.Rise())), Text: text, Growth: evidence,
	}
}

// describeRate words a rate in the longest unit of time of which the span covers half.
func describeRate(perSecond, span float64) string {
	const halfMinute, halfHour = 30, 1800
	switch {
	case span < halfMinute:
		return units.Bytes(int64(perSecond)) + " a second"
	case span < halfHour:
		return units.Bytes(int64(perSecond*60)) + " a minute"
	}
	return units.Bytes(int64(perSecond*3600)) + " an hour"
}

// roughTime words a duration with no more precision than a forecast has.
func roughTime(d time.Duration) string {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		length time.Duration
		name   string
	}{{365 * day, "year"}, {day, "day"}, {time.Hour, "hour"}, {time.Minute, "minute"}, {time.Second, "second"}} {
		if d >= 2*unit.length {
			return "about " + units.Plural(int(d.Round(unit.length)/unit.length), unit.name)
		}
	}
	return "a second or two"
}

func (s *suspect) describePlace() (text string) {
	mostly := func(c cause) string {
		const nearlyAll = 0.8
		if c.rate < nearlyAll*s.Rate {
			return "mostly "
		}
		return ""
	}
	path := strings.TrimSuffix(s.row.path(), "/"+ledger.Unattributed)
	if path == model.CategoryAnonymous {
		path += " memory"
	}
	switch {
	case path == "":
	case mostly(s.row) == "" || s.stack.names != nil:
		text = " in " + path
	default:
		text = ", mostly in " + path
	}
	if len(s.types) > 0 {
		text += ", with " + describeTypes(s.types, typeChange.describeGain)
	}
	if s.stack.names != nil {
		text += ", " + mostly(s.stack) + "allocated by " + describeCalls(s.blamed)
	}
	return text
}

// advice returns a clause on how to get closer to the cause, unless a stack or a provider has named it.
func (s *suspect) advice(isProfiled bool) string {
	path := s.row.path()
	switch heap, root := s.Of(path), model.RootOf(path); {
	case len(s.stack.names) > 0:
	case s.adviceFor(path) != "":
		return s.adviceFor(path)
	case heap.ProfileAdvice != "":
		if s.heaps[heap.Name] == nil {
			return heap.ProfileAdvice
		}
	case s.cycles.isThere():
		if len(s.heaps) == 0 && !isProfiled {
			return s.Of(s.cycles.path).ProfileAdvice
		}
	case isProfiled || s.hasProfiler():
	case path == "" || root == model.CategoryAnonymous || root == model.CategoryMalloc || s.mayHoldGarbage(s.node):
		return "record with --heap to see the call stacks"
	}
	return ""
}

// hasProfiler reports whether --heap was on. A heap with advice of its own is profiled without it.
func (s *suspect) hasProfiler() bool {
	for name := range s.heaps {
		if s.Of(name).ProfileAdvice == "" {
			return true
		}
	}
	return false
}
