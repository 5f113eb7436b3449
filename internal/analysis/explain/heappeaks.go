package explain

import (
	"maps"
	"slices"

	"github.com/memcensus/memcensus/internal/analysis/calltree"
	"github.com/memcensus/memcensus/internal/model"
)

// The timeline has only the sum of a dump's heaps, so the peak of one heap has to be
// searched for. These bound the search: the dumps of each kind, and the rows of all.
const (
	mostDumpsOfAKind = 16
	mostRowsSearched = 400_000
	// kindsSearched is how many kinds of dump dumpsToSearch takes.
	kindsSearched = 4
)

// heapShortfall divides the size of a heap, and gives a difference too small to show another dump for.
const heapShortfall = 50

// heapAt is one heap at one moment.
type heapAt struct {
	Profiles
	bytes int64
	// isResident is true if those are resident bytes, and not live ones.
	isResident bool
}

// exceeds reports whether a heap is larger than another by more than some bytes. Mappings that nobody has
// measured may be untouched, and so give way.
func (h heapAt) exceeds(other heapAt, by int64) bool {
	if h.isResident != other.isResident {
		return h.isResident
	}
	return h.bytes > other.bytes+by
}

// seeksHeapPeaks reports whether each heap may be shown at a moment of its own.
func (q Query) seeksHeapPeaks() bool {
	return q.At == AtPeak && len(q.Dumps) > 1 && !q.Reported.IsKnown() && !q.Period.IsSet()
}

// peaksElsewhere returns, by name, the heaps that are clearly larger at another moment
// than in the dump with the usual number. A dump that cannot be loaded is passed over.
func (q Query) peaksElsewhere(usual int, measure calltree.Measure) map[string]heapAt {
	dump, err := q.Load(usual)
	if err != nil {
		return nil
	}
	running := func(n int, dump *model.Dump) map[string]heapAt {
		return byHeap(Profiles{Dump: n, HeapPeak: dump.HeapPeak}, q.profilesOf(dump, true, false, nil), measure)
	}
	atUsual, peaks := running(usual, dump), map[string]heapAt{}
	consider := func(heaps map[string]heapAt) {
		for name, heap := range heaps {
			shown, isShown := atUsual[name]
			best, found := peaks[name]
			isLarger := !isShown || heap.exceeds(shown, shown.bytes/heapShortfall)
			if isLarger && (!found || heap.exceeds(best, 0)) {
				peaks[name] = heap
			}
		}
	}
	for _, n := range q.dumpsToSearch(min(mostDumpsOfAKind, max(1, mostRowsSearched/kindsSearched/rowsOf(dump)))) {
		dump, err = q.Load(n)
		if err != nil {
			continue
		}
		consider(running(n, dump))
		// Processes that have ended need not have run together, so each stands alone.
		for _, final := range q.profilesOf(dump, false, true, map[model.ProcessID]bool{}) {
			consider(byHeap(Profiles{Dump: n}, []model.ProcessProfile{final}, measure))
		}
	}
	return peaks
}

func byHeap(moment Profiles, list []model.ProcessProfile, measure calltree.Measure) map[string]heapAt {
	heaps := map[string]heapAt{}
	for _, heap := range calltree.Heaps(list, measure) {
		moment.List = heap.Profiles
		heaps[heap.Name] = heapAt{moment, heap.Total(measure), measure.IsBySize() && heap.HasResident()}
	}
	return heaps
}

// rowsOf counts rows as a measure of what loading a dump costs. It is at least 1.
func rowsOf(dump *model.Dump) int {
	rows := 1
	addProfiles := func(profiles []model.Profile) {
		for _, profile := range profiles {
			rows += len(profile.Samples)
		}
	}
	for i := range dump.Processes {
		process := &dump.Processes[i]
		rows += len(process.Maps) + len(process.Nodes)
		addProfiles(process.Profiles)
	}
	for _, departure := range dump.Departed {
		addProfiles(departure.Profiles)
	}
	return rows
}

// dumpsToSearch returns, in order, some dumps of each kind: the largest, those of
// peaks, those with final profiles, and any with profiles.
func (q Query) dumpsToSearch(each int) []int {
	profiled, finals := q.DumpsWhere(WithStacks.In), q.DumpsWhere(WithFinals.In)
	peaks := q.DumpsWhere(func(t *model.Totals) bool { return WithStacks.In(t) && t.Trigger == model.Peak })
	numbers := slices.Concat(spread(profiled, each), spread(peaks, each), spread(finals, each))
	slices.SortStableFunc(profiled, q.byLiveHeap)
	numbers = append(numbers, profiled[:min(len(profiled), each)]...)
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

// spread returns at most count numbers, evenly apart, with the last among them.
func spread(numbers []int, count int) []int {
	if len(numbers) <= count {
		return numbers
	}
	chosen := make([]int, count)
	for i := range chosen {
		chosen[i] = numbers[(i+1)*len(numbers)/count-1]
	}
	return chosen
}

// namedHeapPeak returns the named heap at its own peak, if the picked dump misses that.
func (q Query) namedHeapPeak(picked []int) (Profiles, bool) {
	if q.Heap == "" || len(picked) == 0 || !q.seeksHeapPeaks() {
		return Profiles{}, false
	}
	peak, found := q.peaksElsewhere(picked[0], calltree.BySize)[q.Heap]
	return peak.Profiles, found
}

// HeapsToShow returns the heaps for call trees. For live or resident bytes at the peak, each is at its own peak.
func (q Query) HeapsToShow(measure calltree.Measure) ([]calltree.Heap, error) {
	if !measure.IsBySize() && (!measure.IsLive || measure.IsCount) {
		return q.Heaps(measure)
	}
	return q.heapsAtTheirPeaks(measure)
}

// heapsAtTheirPeaks returns what Heaps does, except that with AtPeak each heap is taken at its own peak.
func (q Query) heapsAtTheirPeaks(measure calltree.Measure) ([]calltree.Heap, error) {
	heaps, err := q.Heaps(measure)
	if err != nil || q.Heap != "" || !q.seeksHeapPeaks() {
		return heaps, err
	}
	picked := q.pickForAllHeaps()
	if len(picked) == 0 {
		return heaps, nil
	}
	peaks := q.peaksElsewhere(picked[0], measure)
	for _, name := range slices.Sorted(maps.Keys(peaks)) {
		heap := calltree.Heaps(peaks[name].List, measure)[0]
		heap.AtItsPeak = true
		if i := slices.IndexFunc(heaps, func(h calltree.Heap) bool { return h.Name == name }); i >= 0 {
			heaps[i] = heap
		} else {
			heaps = append(heaps, heap)
		}
	}
	return heaps, nil
}
