package table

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
// figures then say what had become of that by the second. An empty moment is the
// recording's start or end.
type Period struct{ From, To At }

// IsSet reports whether either moment is given.
func (p Period) IsSet() bool { return p != Period{} }

const forever = time.Duration(math.MaxInt64)

// bounds returns the period as [start, end).
func (q Query) bounds() (start, end time.Duration) {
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
	end = forever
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
	if start, end := q.bounds(); start >= end {
		return fmt.Errorf("the period begins at %s and ends at %s; --from must come before --to", units.Time(start), units.Time(end))
	}
	return nil
}

// describePeriod completes a heap's title. It is empty without a period.
func (q Query) describePeriod() string {
	start, end := q.bounds()
	switch {
	case !q.Period.IsSet():
		return ""
	case end == forever:
		return "allocated from " + units.Time(start) + " on"
	}
	return "allocated from " + units.Time(start) + " to " + units.Time(end)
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

// periodSources are the profiles that can answer for a period, by heap.
type periodSources struct {
	// history has lifetimes. Failing that, before is subtracted from after.
	history, before, after map[heapKey]timedProfile
}

// readProfiles adds the profiles of a dump that keep wants, unless their heaps have one.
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
	q.At = AtAll
	holding := q.pick(withStacks)
	nearest := func(moment time.Duration) int {
		return slices.MinFunc(holding, func(a, b int) int {
			return cmp.Compare((q.Dumps[a].Time - moment).Abs(), (q.Dumps[b].Time - moment).Abs())
		})
	}

	// The earliest history that covers the period has the finest grain.
	if i := slices.IndexFunc(holding, func(n int) bool { return q.Dumps[n].Trigger == model.Explicit && q.Dumps[n].Time >= end }); i >= 0 {
		read(holding[i], false, s.history, hasHistory)
	}
	for n := range q.Dumps {
		if q.Dumps[n].HasFinals && q.Dumps[n].Time >= start {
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

// periodProfiles returns a Profiles for each heap, and says where they are not exact.
func (q Query) periodProfiles() (all []Profiles, caveats []string, err error) {
	start, end := q.bounds()
	sources, err := q.findPeriodSources(start, end)
	if err != nil {
		return nil, nil, err
	}
	heaps := maps.Clone(sources.after)
	maps.Copy(heaps, sources.history)
	var gaps gapList
	for _, key := range slices.SortedFunc(maps.Keys(heaps), func(a, b heapKey) int { return cmp.Or(cmp.Compare(a.proc, b.proc), cmp.Compare(a.heap, b.heap)) }) {
		profile := heaps[key]
		var samples []periodSample
		if _, hasHistory := sources.history[key]; hasHistory {
			samples = fromHistory(profile.Profile, start, end)
			if profile.Grain > (min(end, profile.time)-start)/20 {
				gaps.note(profile.Proc, fmt.Sprintf("the times of its %s heap are kept in steps of %s, which is coarse for this period", key.heap, units.Time(profile.Grain)))
			}
		} else {
			before := sources.before[key]
			samples = fromCounters(before.Samples, profile.Samples)
			gaps.note(profile.Proc, fmt.Sprintf("its %s heap is compared between the profiles at %s and %s, so what is live is a lower bound",
				key.heap, units.Time(before.time), units.Time(profile.time)))
		}
		if profiles := newPeriodProfiles(profile, samples); len(profiles.older) > 0 {
			all = append(all, profiles)
		}
	}
	return all, gaps.sentences(), nil
}

func newPeriodProfiles(source timedProfile, samples []periodSample) Profiles {
	profile := source.ProcessProfile
	profile.Samples, profile.Lifetimes, profile.Grain = nil, nil, 0
	var older []freedAmount
	for _, sample := range samples {
		if sample.AllocatedCount > 0 || sample.older.count > 0 {
			profile.Samples, older = append(profile.Samples, sample.Sample), append(older, sample.older)
		}
	}
	return Profiles{Dump: source.dump, List: []model.ProcessProfile{profile}, older: older}
}
