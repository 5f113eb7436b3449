package explain

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/memcensus/memcensus/internal/model"
	"github.com/memcensus/memcensus/internal/units"
)

// Period limits stacks to what was allocated between two moments. Their freed and live
// values then say what had become of that by the second. An empty moment is the
// recording's start or end.
type Period struct{ From, To At }

// IsSet reports whether either moment is given.
func (p Period) IsSet() bool { return p != Period{} }

// Forever is the end of a period that has none.
const Forever = time.Duration(math.MaxInt64)

// Bounds returns the period as [start, end).
func (q Query) Bounds() (start, end time.Duration) {
	timeOf := func(at At) time.Duration {
		q.At = at
		if moment, isMoment := q.moment(); isMoment {
			return moment
		}
		if n, found := q.Dump(); found {
			return q.Dumps[n].Time
		}
		return 0
	}
	if q.Period.From != "" {
		start = timeOf(q.Period.From)
	}
	end = Forever
	if q.Period.To != "" && q.Period.To != AtLast {
		end = timeOf(q.Period.To)
	}
	return start, end
}

func (q Query) checkPeriod() error {
	if !q.Period.IsSet() {
		return nil
	}
	for _, at := range []At{q.Period.From, q.Period.To} {
		if at == AtAll {
			return errors.New("a period lies between two moments; give one, not all")
		}
		if err := (Query{Recording: q.Recording, At: at}).checkAt(); err != nil {
			return err
		}
	}
	if start, end := q.Bounds(); start >= end {
		return fmt.Errorf("the period begins at %s and ends at %s; --from must come before --to",
			units.Time(start), units.Time(end))
	}
	return nil
}

type heapKey struct {
	proc model.ProcessID
	heap string
}

// timedProfile is a profile and the dump that has it.
type timedProfile struct {
	model.ProcessProfile
	dump int
	time time.Duration
}

// periodSources holds, by heap, the profiles from which a period can be worked out.
type periodSources struct {
	// history has lifetimes. Failing that, before is subtracted from after.
	history, before, after map[heapKey]timedProfile
}

// readProfiles adds the profiles of a dump that keep accepts, unless their heaps already have one.
func (q Query) readProfiles(n int, finals bool, into map[heapKey]timedProfile, keep func(timedProfile) bool) error {
	dump, err := q.Load(n)
	if err != nil {
		return err
	}
	q.At = AtAll
	for _, profile := range q.profilesOf(dump, !finals, finals, map[model.ProcessID]bool{}) {
		timed := timedProfile{profile, n, dump.Time}
		if exit := profile.Proc.Exit; finals && exit != nil {
			timed.time = exit.Time
		}
		key := heapKey{profile.Proc.ID, profile.Heap}
		if _, isTaken := into[key]; !isTaken && keep(timed) {
			into[key] = timed
		}
	}
	return nil
}

func (q Query) findPeriodSources(start, end time.Duration) (s periodSources, err error) {
	s = periodSources{map[heapKey]timedProfile{}, map[heapKey]timedProfile{}, map[heapKey]timedProfile{}}
	read := func(n int, finals bool, into map[heapKey]timedProfile, keep func(timedProfile) bool) {
		if err == nil {
			err = q.readProfiles(n, finals, into, keep)
		}
	}
	hasHistory := func(p timedProfile) bool { return p.Grain > 0 && p.time >= start }
	always := func(timedProfile) bool { return true }
	holding := q.DumpsWhere(WithStacks.In)
	nearest := func(moment time.Duration) int { return q.nearest(holding, moment) }

	// The earliest history that covers the period has the finest grain.
	covers := func(n int) bool { return q.Dumps[n].Trigger == model.Explicit && q.Dumps[n].Time >= end }
	if i := slices.IndexFunc(holding, covers); i >= 0 {
		read(holding[i], false, s.history, hasHistory)
	}
	for _, n := range q.DumpsWhere(WithFinals.In) {
		if q.Dumps[n].Time >= start {
			read(n, true, s.history, hasHistory)
			read(n, true, s.after, func(p timedProfile) bool {
				return p.time >= start && (len(holding) == 0 || p.time-end <= (q.Dumps[nearest(end)].Time-end).Abs())
			})
		}
	}
	if len(holding) == 0 {
		return s, err
	}
	read(holding[len(holding)-1], false, s.history, hasHistory)
	read(nearest(end), false, s.after, always)
	if first := nearest(start); (q.Dumps[first].Time - start).Abs() < start {
		read(first, false, s.before, always)
	}
	return s, err
}

// Inexact describes a heap whose values for a period are not exact.
type Inexact struct {
	Proc *model.ProcessInfo
	Heap string
	// Step is the grain of a history that is coarse for the period. If it is 0, the heap has no
	// history, and the profile at From was subtracted from that at To.
	Step, From, To time.Duration
}

// leastSteps is how many steps of a history a period must span to count as exact.
const leastSteps = 20

// PeriodProfiles returns a Profiles for each heap, and lists the heaps for which that is not exact.
func (q Query) PeriodProfiles() (all []Profiles, inexact []Inexact, err error) {
	start, end := q.Bounds()
	sources, err := q.findPeriodSources(start, end)
	if err != nil {
		return nil, nil, err
	}
	heaps := maps.Clone(sources.after)
	maps.Copy(heaps, sources.history)
	byKey := func(a, b heapKey) int { return cmp.Or(cmp.Compare(a.proc, b.proc), cmp.Compare(a.heap, b.heap)) }
	for _, key := range slices.SortedFunc(maps.Keys(heaps), byKey) {
		profile := heaps[key]
		var samples []periodSample
		if _, hasHistory := sources.history[key]; hasHistory {
			samples = fromHistory(profile.Profile, start, end)
			if profile.Grain > (min(end, profile.time)-start)/leastSteps {
				inexact = append(inexact, Inexact{Proc: profile.Proc, Heap: key.heap, Step: profile.Grain})
			}
		} else {
			before := sources.before[key]
			samples = fromCounters(before.Samples, profile.Samples)
			inexact = append(inexact, Inexact{Proc: profile.Proc, Heap: key.heap, From: before.time, To: profile.time})
		}
		if profiles := newPeriodProfiles(profile, samples); len(profiles.Older) > 0 {
			all = append(all, profiles)
		}
	}
	return all, inexact, nil
}

func newPeriodProfiles(source timedProfile, samples []periodSample) Profiles {
	profile := source.ProcessProfile
	profile.Samples, profile.Lifetimes, profile.Grain = nil, nil, 0
	var older []OlderFreed
	for _, sample := range samples {
		if sample.AllocatedCount > 0 || sample.older.Count > 0 {
			profile.Samples, older = append(profile.Samples, sample.Sample), append(older, sample.older)
		}
	}
	return Profiles{Dump: source.dump, List: []model.ProcessProfile{profile}, Older: older}
}
