package explain

import (
	"cmp"
	"iter"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// Profiles are the heap profiles of one dump.
type Profiles struct {
	Dump int
	// HeapPeak is true if they are from the heap's peak, a moment before the dump.
	HeapPeak bool
	List     []model.ProcessProfile
	// Older is set for a period, when List has one profile. It has an element for each sample.
	Older []OlderFreed
}

// Profiles yields the heap profiles of the picked dumps. With AtLast, every process
// that has ended gives its final ones. A Period takes the place of At.
func (q Query) Profiles() iter.Seq2[Profiles, error] {
	return func(yield func(Profiles, error) bool) {
		if q.Period.IsSet() {
			all, _, err := q.PeriodProfiles()
			if err != nil {
				yield(Profiles{}, err)
			}
			for _, profiles := range all {
				profiles.List[0].Profile = q.Frames.Select(profiles.List[0].Profile)
				if !yield(profiles, nil) {
					return
				}
			}
			return
		}
		picked := q.pickForAllHeaps()
		if peak, found := q.namedHeapPeak(picked); found {
			yield(peak, nil)
			return
		}
		// A recording may hold nothing but the final profiles of short processes.
		withFinals := !q.Reported.IsKnown() && (q.At == AtLast || q.At == AtAll || len(picked) == 0)
		numbers := slices.Clone(picked)
		if withFinals {
			numbers = append(numbers, q.DumpsWhere(WithFinals.In)...)
		}
		slices.Sort(numbers)
		numbers = slices.Compact(numbers)
		// From the back, so that a final profile can displace a running one.
		if q.At == AtLast {
			slices.Reverse(numbers)
		}
		ended := map[model.ProcessID]bool{}
		for _, n := range numbers {
			dump, err := q.Load(n)
			if err != nil {
				yield(Profiles{}, err)
				return
			}
			_, isPicked := slices.BinarySearch(picked, n)
			list := q.profilesOf(dump, isPicked, withFinals, ended)
			if !yield(Profiles{Dump: n, HeapPeak: dump.HeapPeak, List: list}, nil) {
				return
			}
		}
	}
}

// profilesOf returns a dump's selected profiles: those of running processes, the final ones, or both.
// ended collects the processes whose final profile displaces a running one.
func (q Query) profilesOf(dump *model.Dump, running, finals bool, ended map[model.ProcessID]bool,
) (list []model.ProcessProfile) {
	add := func(id model.ProcessID, profiles []model.Profile, heaps model.Heaps, final bool) {
		proc, joined := q.Proc(id), q.joinedName(profiles, heaps)
		for _, profile := range profiles {
			if q.Reported.IsKnown() {
				if !isChecked(profile) {
					continue
				}
				profile = onlyReported(profile, q.Reported)
			}
			if IsPartOf(profile.Heap, joined) {
				profile.Heap = joined
			}
			if q.Selects(proc) && (q.Heap == "" || q.Heap == profile.Heap) {
				hasEnded := final || finals && q.At == AtLast && proc.Exit != nil
				list = append(list, model.ProcessProfile{
					Proc: proc, Ended: hasEnded, Reserves: heaps.Of(profile.Heap).Reserves, Declared: heaps,
					Profile: q.framesOf(profile),
				})
			}
		}
	}
	for _, departure := range dump.Departed {
		if departure.Final && finals {
			add(departure.Proc, departure.Profiles, dump.Heaps, true)
			ended[departure.Proc] = q.At == AtLast && len(departure.Profiles) > 0
		}
	}
	if !running {
		return list
	}
	for _, departure := range dump.Departed {
		// A process that has gone is given by its final profile, wherever that is.
		if !departure.Final && q.At != AtLast {
			add(departure.Proc, departure.Profiles, dump.Heaps, false)
		}
	}
	for i := range dump.Processes {
		if process := &dump.Processes[i]; !ended[process.Proc] {
			add(process.Proc, process.Profiles, dump.HeapsOf(process), false)
		}
	}
	return list
}

// framesOf leaves a profile only the query's frames. Those of a period are selected once its samples are matched.
func (q Query) framesOf(profile model.Profile) model.Profile {
	if q.Period.IsSet() {
		return profile
	}
	return q.Frames.Select(profile)
}

// AllProfiles returns what Profiles yields as one list.
func (q Query) AllProfiles() ([]model.ProcessProfile, error) {
	var all []model.ProcessProfile
	for profiles, err := range q.Profiles() {
		if err != nil {
			return nil, err
		}
		all = append(all, profiles.List...)
	}
	return all, nil
}

// Heaps returns the selected profiles by heap, the one with the most of a measure first.
func (q Query) Heaps(measure calltree.Measure) ([]calltree.Heap, error) {
	profiles, err := q.AllProfiles()
	heaps := calltree.Heaps(profiles, measure)
	for i := range heaps {
		heaps[i].Reported = q.Reported
	}
	return heaps, err
}

// PickStacks returns the dumps whose heap profiles At names.
func (q Query) PickStacks() []int {
	picked := q.pickForAllHeaps()
	if peak, found := q.namedHeapPeak(picked); found {
		return []int{peak.Dump}
	}
	return picked
}

// pickForAllHeaps picks by the sum of all heaps. For the peak it prefers a checked dump that is
// nearly as large as the largest, and with Reported it takes only checked dumps.
func (q Query) pickForAllHeaps() []int {
	picked := q.Pick(WithStacks)
	switch {
	case q.At == AtAll:
		return picked
	case q.Reported.IsKnown():
		return q.firstChecked(q.mayBeChecked())
	case q.At != AtPeak || len(picked) == 0 || len(q.Dumps) == 1:
		return picked
	}
	near := slices.DeleteFunc(q.mayBeChecked(), func(n int) bool {
		return !isWithin(q.liveHeap(n), q.liveHeap(picked[0]), heapShortfall)
	})
	return append(q.firstChecked(near), picked[0])[:1]
}

func (q Query) liveHeap(n int) int64 { return q.Dumps[n].LiveHeap.OrZero() }

// byLiveHeap orders dumps, the largest heap first.
func (q Query) byLiveHeap(a, b int) int { return cmp.Compare(q.liveHeap(b), q.liveHeap(a)) }
